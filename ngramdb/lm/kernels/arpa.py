"""Parses the lines of one order of an ARPA file."""

import math

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.kernels.compiling import kernel, part, small_part
from ngramdb.lm.kernels.hashing import hash_of

SOUND, WRONG_FIELDS, BAD_PROBABILITY, BAD_BACKOFF = range(4)

_NEWLINE = ord("\n")
_POWERS_OF_TEN = 10.0 ** np.arange(23)
"""Those that a double holds exactly, so that dividing by one rounds correctly."""
_MOST_DIGITS = 10**17
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_LOWER_CASE = 32


@small_part
def _is_blank(byte: int) -> bool:
    """As in KenLM, a vertical tab or a form feed may stand within a word."""
    return byte == ord(" ") or byte == ord("\t")


@small_part
def _next_field(text: Array, at: int) -> tuple[int, int]:
    """Where the line's next field starts and ends. At the newline, which the text must end in, both are the same."""
    while _is_blank(text[at]):
        at += 1
    start = at
    while text[at] > ord(" ") or not (_is_blank(text[at]) or text[at] == _NEWLINE):
        at += 1
    return start, at


@small_part
def _sign(text: Array, at: int) -> tuple[int, int]:
    return (-1 if text[at] == ord("-") else 1), at + (text[at] == ord("-") or text[at] == ord("+"))


@small_part
def _digits(text: Array, at: int, number: int) -> tuple[int, int, int]:
    """Appends digits to a number, as far as they fit. Returns it, where they end, and how many were taken."""
    taken = 0
    while ord("0") <= text[at] <= ord("9"):
        if number < _MOST_DIGITS:
            number, taken = 10 * number + (text[at] - ord("0")), taken + 1
        at += 1
    return number, at, taken


@part
def _number(text: Array, start: int, end: int) -> float:
    """A decimal number, with or without an exponent, or infinity. Anything else gives NaN."""
    sign, start = _sign(text, start)
    digits, at, taken = _digits(text, start, 0)
    exponent, has_digits = at - start - taken, at > start
    if text[at] == ord("."):
        point = at
        digits, at, taken = _digits(text, point + 1, digits)
        exponent, has_digits = exponent - taken, has_digits or at > point + 1
    if not has_digits:
        is_infinity = end - start == 3 or end - start == len(_INFINITY)
        for place in range(end - start if is_infinity else 0):
            is_infinity &= text[start + place] | _LOWER_CASE == _INFINITY[place]
        return sign * np.inf if is_infinity else np.nan
    if text[at] | _LOWER_CASE == ord("e"):
        exponent_sign, at = _sign(text, at + 1)
        size, at, taken = _digits(text, at, 0)
        exponent, at = exponent + exponent_sign * size, at if taken else start
    if at != end:
        return np.nan
    if -len(_POWERS_OF_TEN) < exponent <= 0:
        return sign * (digits / float(_POWERS_OF_TEN[-exponent]))
    return sign * (digits * math.pow(10.0, float(exponent)) if digits else 0.0)


@kernel
def parse_lines(data: bytes, lines: int, order: int) -> tuple[int, int, Array, Array, Array, Array]:
    """Parses that many lines, up to the first fault. Returns the fault and the number of n-grams before it.

    For each n-gram it also returns: its words' hashes, its log-probability and back-off, where its last word starts and
    ends, and its line.
    """
    text, hashes, logs = (
        np.frombuffer(data, np.uint8),
        np.empty((order, lines), np.uint64),
        np.zeros((2, lines), np.float32),
    )
    last_words, line_numbers = np.empty((lines, 2), np.int64), np.empty(lines, np.int32)
    fault, ngrams, end = SOUND, 0, -1
    for line in range(lines):
        end += 1
        while _is_blank(text[end]) or text[end] == ord("\f") or text[end] == ord("\v"):
            end += 1
        start, end = _next_field(text, end)
        if start == end:
            continue
        line_numbers[ngrams], logs[0, ngrams] = line, _number(text, start, end)
        for place in range(order):
            start, end = _next_field(text, end)
            hashes[place, ngrams] = hash_of(text, start, end)
        has_its_words, last_words[ngrams, 0], last_words[ngrams, 1] = start < end, start, end
        start, end = _next_field(text, end)
        if start < end:
            logs[1, ngrams] = _number(text, start, end)
            start, end = _next_field(text, end)
        if start < end or not has_its_words:
            fault = WRONG_FIELDS
        elif np.isnan(logs[0, ngrams]) or np.isnan(logs[1, ngrams]):
            fault = BAD_PROBABILITY if np.isnan(logs[0, ngrams]) else BAD_BACKOFF
        if fault:
            break
        ngrams += 1
    return fault, ngrams, hashes, logs, last_words, line_numbers
