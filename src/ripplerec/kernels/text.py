"""Looks at the bytes of a text file, at the speed of memory."""

import numpy as np

from ripplerec.kernels.compiling import inlined, kernel
from ripplerec.kernels.csr import Array

TAB, NEWLINE, RETURN, SPACE, QUOTE, APOSTROPHE = map(np.uint8, b"\t\n\r \"'")
PLUS, MINUS, COLON, ZERO, NINE, T, Z, TILDE = map(np.uint8, b"+-:09TZ~")
_DIGITS = np.array([int(chr(byte)) if byte in b"0123456789" else 100 for byte in range(256)])


@kernel
def find_oddities(text: Array, separator: np.uint8) -> tuple[bool, bool, bool]:
    """Whether there is a quote, a cell that starts like 007 or +7, and a cell that may need care.

    That is one with a byte that may be a space at its edge, or with an apostrophe in front. The
    loop has no branch and no early exit, so that it runs as SIMD.
    """
    befores, firsts, seconds = text[:-2], text[1:-1], text[2:]
    quoted = padded = untidy = False
    for place in range(len(befores)):
        before, first, second = befores[place], firsts[place], seconds[place]
        starts = (before == separator) | (before == NEWLINE) | (before == RETURN)
        ends = (second == separator) | (second == NEWLINE) | (second == RETURN)
        inside = (first != separator) & (first != NEWLINE) & (first != RETURN)
        blank = inside & ((first <= SPACE) | (first > TILDE))
        zero = (first == ZERO) & (second >= ZERO) & (second <= NINE)
        sign = (first == PLUS) | ((first == MINUS) & (second == ZERO))
        space = inside & ((first == SPACE) | (first == TAB))
        quoted |= first == QUOTE
        padded |= (starts | (before == QUOTE)) & (zero | sign | space)
        untidy |= ((starts | ends) & blank) | (starts & (first == APOSTROPHE))
    return quoted, padded, untidy


@kernel
def parse_iso_times(cells: Array, month_starts: Array, seconds: Array) -> bool:
    """Unix seconds from rows of bytes like `2024-01-31 14:05:00`. False if one is not so.

    `month_starts` has the day since 1970 on which each month starts, from January of the year 0.
    """
    fine, last = True, cells.shape[1] - 1
    for row in range(len(cells)):
        century, year = _pair(cells[row, 0], cells[row, 1]), _pair(cells[row, 2], cells[row, 3])
        month, day = _pair(cells[row, 5], cells[row, 6]), _pair(cells[row, 8], cells[row, 9])
        hour, minute = _pair(cells[row, 11], cells[row, 12]), _pair(cells[row, 14], cells[row, 15])
        second = _pair(cells[row, 17], cells[row, 18])
        if (century < 10) | (century > 99) | (year > 99) | (month < 1) | (month > 12):
            return False
        months = np.uint64((century * 100 + year) * 12 + month - 1)
        first, following = month_starts[months], month_starts[months + np.uint64(1)]
        fine &= (day >= 1) & (day <= following - first) & (hour < 24) & (max(minute, second) < 60)
        fine &= (cells[row, 4] == MINUS) & (cells[row, 7] == MINUS)
        fine &= (cells[row, 10] == SPACE) | (cells[row, 10] == T)
        fine &= (cells[row, 13] == COLON) & (cells[row, 16] == COLON)
        fine &= (last == 18) | (cells[row, last] == Z)
        seconds[row] = (first + day - 1) * 86_400 + hour * 3_600 + minute * 60 + second
    return fine


@inlined
def _pair(first: np.uint8, second: np.uint8) -> np.int64:
    """Two digits as a number. Any other bytes give 100 or more."""
    return _DIGITS[first] * 10 + _DIGITS[second]
