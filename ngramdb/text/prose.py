"""Prose: from wrapped paragraphs to a sentence a row."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import InputError
from ngramdb.base.settings import Settings
from ngramdb.base.strings import Strings, as_numpy, byte_lengths, string, strings
from ngramdb.files.blocks import Block, after_last_blank_line, is_last_line_blank
from ngramdb.files.excerpts import LINE_END
from ngramdb.text.fields import Fields, split_lines
from ngramdb.text.sentence_ends import SentenceEnds
from ngramdb.text.tokenizer import UNICODE_SPACES

_MAY_END_A_SENTENCE = r"(?:[.!?]|[^\P{Po}\x00-\x7f])[^\pL\pN]*$"
_LONG_PARAGRAPH_BYTES = 2**13
_BLANK_LINES = re.compile(rf"(?>{LINE_END.pattern})(?:[ \t\v\f{UNICODE_SPACES}]*(?>{LINE_END.pattern}))+")


class SentenceSplitter:
    def __init__(self, tokens: Sequence[str]) -> None:
        self._ends = SentenceEnds(tokens)

    def sentences(self, data: bytes, line: Array, blame: Callable[[int, str], InputError]) -> Fields:
        """Regroups the lines of whole paragraphs into sentences. Each gets the `line` of the one it starts in."""
        lines = Fields(*split_lines(self._ends.spaced(data)), line, blame)
        bounds, is_blank = bounds_of(lines.lengths), lines.lengths == 0
        paragraphs = bounds[:-1][~is_blank & np.append(True, is_blank)[:-1]]
        starts = np.union1d(paragraphs, self._starts(lines.values))
        first_lines = bounds.searchsorted(starts, "right") - 1
        return replace(lines, lengths=np.diff(starts, append=len(lines.at)), line=line.take(first_lines))

    def in_whole_sentences(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Recuts one file's blocks to end at blank lines. Only a very long paragraph is cut within."""
        held: list[Block] = []
        is_blank = True
        for block in blocks:
            # A newline that is not in the file would look like the start of a blank line.
            added_newlines = block.unfinished + block.lacks_newline
            data = block.data[: len(block.data) - added_newlines]
            cut, is_blank = after_last_blank_line(data, is_blank), is_last_line_blank(data, is_blank)
            if not cut and sum(len(earlier.data) for earlier in held) > _LONG_PARAGRAPH_BYTES:
                data = self._ends.spaced(data)
                cut = self._last_start(data)
            if cut:
                yield _paragraphs([*held, replace(block, data=data[:cut])])
                origin = block.origins[0]._replace(line=block.origins[0].line + data.count(b"\n", 0, cut))
                held, block, data = [], replace(block, origins=(origin,)), data[cut:]
            if data:
                held.append(replace(block, data=data))
        if held:
            yield _paragraphs(held)

    def sentence_starts(self, text: str) -> list[int]:
        """The offsets in the text at which a sentence or a paragraph starts, but for the first."""
        words = list(self._ends.words_in(text))
        starts = self._starts(strings([word[0] for word in words])).tolist()
        return sorted({*paragraph_starts(text), *(words[at].start() for at in starts)})

    def _last_start(self, data: bytes) -> int:
        """The byte at which a sentence near the end starts; or 0."""
        skipped = data.find(b" ", max(len(data) - _LONG_PARAGRAPH_BYTES, 0)) + 1
        pool, at, _ = split_lines(data[skipped:] + b"\n")
        starts = self._starts(pool.take(at))
        return skipped + int(byte_lengths(pool)[: at[starts[-1]]].sum()) if len(starts) else 0

    def _starts(self, words: Strings) -> Array:
        """The indexes of the words that follow the end of a sentence. Each distinct pair is judged once."""
        marked = np.flatnonzero(~as_numpy(pc.ascii_is_alnum(words[:-1])))  # Spares most words the slower pattern.
        may_end = as_numpy(pc.match_substring_regex(words.take(marked), _MAY_END_A_SENTENCE))
        after: Array = marked.compress(may_end) + 1
        pairs = pc.binary_join_element_wise(words.take(after - 1), words.take(after), string(" ")).dictionary_encode()
        is_end = np.array([self._ends.between(*pair.split(" ")) for pair in pairs.dictionary.to_pylist()], bool)
        return after.compress(is_end.take(as_numpy(pairs.indices)))


def paragraph_starts(text: str) -> list[int]:
    """The offsets in the text that follow a blank line."""
    return [found.end() for found in _BLANK_LINES.finditer(text)]


def splitter_for(settings: Settings) -> SentenceSplitter | None:
    return SentenceSplitter(settings.tokens) if settings.prose else None


def _paragraphs(blocks: list[Block]) -> Block:
    data = b"".join([*(block.data for block in blocks), b"\n\n"])
    return Block(data, data.count(b"\n"), blocks[0].origins)
