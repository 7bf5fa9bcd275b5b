"""Text as sentences of words, the way `count` sees it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, BinaryIO, Unpack, cast

import numpy as np
import pyarrow as pa

from ngramdb.base.errors import InputError, quoted
from ngramdb.base.resources import Resources
from ngramdb.base.settings import (
    PLAIN_READING,
    Name,
    ReadKeywords,
    ReadOptions,
    Settings,
    SettingsKeywords,
    as_names,
)
from ngramdb.base.strings import Strings, as_lines, as_text, join_each
from ngramdb.files.names import display_name
from ngramdb.files.opening import open_output
from ngramdb.files.terminal import write_text
from ngramdb.kaldi import Holder, Int32VectorHolder, TableWriter, TokenVectorHolder
from ngramdb.text.inputs.input import open_each
from ngramdb.text.overrides import SettingsOverrides
from ngramdb.text.pipeline import default_settings, read_sentences, text_inputs
from ngramdb.text.sentences import Sentences
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.vocabulary import in_vocabulary
from ngramdb.text.wordlists import read_symbols


class TextReader:
    """Splits text by a store's settings, or by the same options without a store."""

    def __init__(self, settings: Settings | None = None, **options: Unpack[SettingsKeywords]) -> None:
        self._base = settings
        self._overrides = SettingsOverrides(options)
        self._settings: dict[tuple[bool, str], Settings] = {}

    def split(self, text: str) -> list[str]:
        """Splits one sentence into its words."""
        settings, known = self._tokenizer.settings, self._known_words
        words = (settings.aliases.get(word, word) for word in self._tokenizer.split(text))
        return [word if known is None or word in known else settings.unk for word in words]

    @property
    def keeps_text(self) -> bool:
        """Whether `split` does nothing but cut at ASCII white space."""
        settings = self._tokenizer.settings
        return self._tokenizer.keeps_text and not settings.aliases and settings.vocab is None

    def sentences(
        self, inputs: Name | Iterable[Name], *, to_ids: Name | None = None, **options: Unpack[ReadKeywords]
    ) -> Iterator[tuple[str, list[Any]]]:
        """Yields the key and the words of each sentence, or their ids in the symbol table `to_ids`.

        Outside a table, blank lines are skipped and the keys count from 1.
        """
        blocks = self._blocks(inputs, to_ids, ReadOptions.of(options))
        return (
            pair
            for block in blocks
            for pair in zip(cast(Strings, block.keys).to_pylist(), block.as_lists(), strict=True)
        )

    def write_text(
        self,
        inputs: Name | Iterable[Name],
        output: Name | BinaryIO,
        *,
        to_ids: Name | None = None,
        **options: Unpack[ReadKeywords],
    ) -> None:
        """Writes one sentence a line, without keys."""
        names, reading = as_names(inputs), ReadOptions.of(options)
        with open_output(output, allow_commands=reading.allow_commands, inputs=names) as stream:
            write_text(stream, map(_as_lines, self._blocks(names, to_ids, reading)))

    def write_table(
        self,
        inputs: Name | Iterable[Name],
        wspecifier: str,
        *,
        to_ids: Name | None = None,
        protect: Iterable[Name] = (),
        **options: Unpack[ReadKeywords],
    ) -> None:
        """Writes a Kaldi table of token vectors or ids. It refuses to overwrite an input or a file in `protect`."""
        names, allow_commands = as_names(inputs), options.get("allow_commands", False)
        holder: type[Holder[Any]] = TokenVectorHolder if to_ids is None else Int32VectorHolder
        sentences = self.sentences(names, to_ids=to_ids, **options)
        with TableWriter(wspecifier, holder, allow_commands=allow_commands, inputs=[*names, *protect]) as table:
            for key, words in sentences:
                table[key] = words

    def settings_for(self, names: Iterable[Name] = (), reading: ReadOptions = PLAIN_READING) -> Settings:
        """Returns the settings for these inputs. Files of words are read in the text's encoding, and only once."""
        defaults = default_settings(names)
        key = defaults.verbatim, reading.encoding
        if key not in self._settings:
            if self._base:
                self._overrides.require_met_by(self._base, "the store", reading)
            self._settings[key] = self._base or self._overrides.over(defaults, reading)
        return self._settings[key]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.settings_for())

    @cached_property
    def _known_words(self) -> frozenset[str] | None:
        settings = self.settings_for()
        return None if settings.vocab is None else frozenset(settings.vocab + settings.special_words)

    @staticmethod
    def read(
        names: list[Name], reading: ReadOptions, settings: Settings, resources: Resources, *, distinct: bool = True
    ) -> Iterator[Sentences]:
        """Yields blocks of whole sentences in the vocabulary's words, each sentence with a key."""
        done = 0
        unread = open_each(text_inputs(names, reading), resources)
        for sentences in read_sentences(unread, settings, reading, resources, cut_lines=False, distinct=distinct):
            if sentences.keys is None:
                rows = sentences.lengths > 0
                keys = as_text(done + 1 + np.arange(rows.sum()))
                done += len(keys)
                weights = None if sentences.weights is None else sentences.weights[rows]
                sentences = replace(sentences, lengths=sentences.lengths[rows], weights=weights, keys=keys)
            yield replace(sentences, words=in_vocabulary(sentences.words, settings)[0])

    def _blocks(self, inputs: Name | Iterable[Name], to_ids: Name | None, reading: ReadOptions) -> Iterator[Sentences]:
        names = as_names(inputs)
        settings = self.settings_for(names, reading)
        symbols = None if to_ids is None else read_symbols(to_ids, reading)
        for block in self.read(names, reading, settings, Resources()):
            if symbols is not None:
                unknown = symbols.get(settings.unk, -1)
                ids = np.array([symbols.get(word, unknown) for word in block.words.to_pylist()], np.int64)
                if (ids < 0).any():
                    word = quoted(block.words[int(ids.argmin())].as_py())
                    raise InputError(
                        f"{display_name(str(to_ids))} has neither {word} nor {settings.unk};"
                        " name its unknown word with --unk"
                    )
                block = replace(block, words=pa.array(ids))
            yield block


def _as_lines(block: Sentences) -> bytes:
    words = block.words.cast(pa.large_string()).take(block.ids)
    return as_lines(join_each(words, block.lengths[block.lengths > 0], " "))
