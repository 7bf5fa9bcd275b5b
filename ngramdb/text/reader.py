"""Text as sentences of words, the way `count` sees it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from typing import Any, BinaryIO, Unpack, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Strings, concatenated, join_each, string, strings
from ngramdb.base.errors import InputError, quoted
from ngramdb.base.settings import Budget, Name, Reading, ReadingOptions, Settings, SettingsOptions, as_names
from ngramdb.files.names import is_specifier
from ngramdb.files.opening import output_stream
from ngramdb.files.terminal import write_text
from ngramdb.kaldi import Holder, Int32VectorHolder, TableWriter, TokenVectorHolder
from ngramdb.sources.guard import Guard
from ngramdb.text.pipeline import read_sentences, text_sources
from ngramdb.text.sentences import Sentences
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.vocabulary import restricted
from ngramdb.text.wordlists import apply_options, given_options, read_symbols


class TextReader:
    """Splits text by a store's settings, or by the same options without a store."""

    def __init__(self, settings: Settings | None = None, **options: Unpack[SettingsOptions]) -> None:
        self._base = settings
        self._options = given_options(options)
        self._settings: dict[tuple[bool, str], Settings] = {}

    def split(self, text: str) -> list[str]:
        """The words of one sentence."""
        settings, known = self._tokenizer.settings, self._known_words
        words = (settings.aliases.get(word, word) for word in self._tokenizer.split(text))
        return [word if known is None or word in known else settings.unk for word in words]

    def sentences(
        self, inputs: Name | Iterable[Name], *, to_ids: Name | None = None, **reading: Unpack[ReadingOptions]
    ) -> Iterator[tuple[str, list[Any]]]:
        """The key and the words of each sentence, or their ids in the symbol table `to_ids`.

        Outside a table, blank lines are skipped and the keys count from 1.
        """
        for block in self._blocks(inputs, to_ids, Reading(**reading)):
            yield from zip(cast(Strings, block.keys).to_pylist(), block.as_lists(), strict=True)

    def write_text(
        self,
        inputs: Name | Iterable[Name],
        output: Name | BinaryIO,
        *,
        to_ids: Name | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> None:
        """One sentence a line, without keys."""
        names, layout = as_names(inputs), Reading(**reading)
        with output_stream(output, allow_commands=layout.allow_commands, inputs=names) as stream:
            write_text(stream, map(_as_lines, self._blocks(names, to_ids, layout)))

    def write_table(
        self,
        inputs: Name | Iterable[Name],
        wspecifier: str,
        *,
        to_ids: Name | None = None,
        protect: Iterable[Name] = (),
        **reading: Unpack[ReadingOptions],
    ) -> None:
        """A Kaldi table of token vectors or of ids. It may overwrite neither an input nor a file in `protect`."""
        names, allow_commands = as_names(inputs), reading.get("allow_commands", False)
        holder: type[Holder[Any]] = TokenVectorHolder if to_ids is None else Int32VectorHolder
        with TableWriter(wspecifier, holder, allow_commands=allow_commands, inputs=[*names, *protect]) as table:
            for key, words in self.sentences(names, to_ids=to_ids, **reading):
                table[key] = words

    def settings_for(self, names: Iterable[Name] = (), encoding: str = "utf-8") -> Settings:
        """Kaldi tables are read verbatim by default, and files of words are read in the text's encoding."""
        key = any(map(is_specifier, names)), encoding
        if key not in self._settings:
            base = self._base or Settings(verbatim=key[0])
            self._settings[key] = apply_options(base, self._options, encoding)
            if self._base:
                base.require_same(self._settings[key], ours="the store", theirs="this run")
        return self._settings[key]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.settings_for())

    @cached_property
    def _known_words(self) -> frozenset[str] | None:
        settings = self.settings_for()
        return None if settings.vocab is None else frozenset(settings.vocab + settings.special_words)

    @staticmethod
    def read(names: list[Name], layout: Reading, settings: Settings) -> Iterator[Sentences]:
        """Whole sentences in the vocabulary's words, each with a key."""
        budget = Budget()
        numbers = map(str, count(1))
        unread = Guard().unread(text_sources(names, layout), budget.block_bytes)
        for sentences in read_sentences(unread, settings, layout, budget, cut_lines=False):
            if sentences.keys is None:
                rows = sentences.lengths > 0
                keys = strings(list(islice(numbers, int(rows.sum()))))
                weights = None if sentences.weights is None else sentences.weights[rows]
                sentences = replace(sentences, lengths=sentences.lengths[rows], weights=weights, keys=keys)
            yield replace(sentences, words=restricted(sentences.words, settings)[0])

    def _blocks(self, inputs: Name | Iterable[Name], to_ids: Name | None, layout: Reading) -> Iterator[Sentences]:
        names = as_names(inputs)
        settings = self.settings_for(names, layout.encoding)
        symbols = None if to_ids is None else read_symbols(to_ids, layout.encoding)
        for block in self.read(names, layout, settings):
            if symbols is not None:
                unknown = symbols.get(settings.unk, -1)
                ids = np.array([symbols.get(word, unknown) for word in block.words.to_pylist()], np.int64)
                if (ids < 0).any():
                    word = quoted(block.words[int(ids.argmin())].as_py())
                    raise InputError(
                        f"{to_ids} has neither {word} nor {settings.unk}; name its unknown word with --unk"
                    )
                block = replace(block, words=pa.array(ids))
            yield block


def _as_lines(block: Sentences) -> memoryview:
    lines = join_each(block.words.cast(pa.large_string()).take(block.ids), block.lengths[block.lengths > 0], " ")
    return concatenated(pc.binary_join_element_wise(lines, string(""), string("\n")))
