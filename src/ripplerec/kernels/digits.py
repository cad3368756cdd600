"""A look at the bytes of a text file, at the speed of memory."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.rows import Array

TAB, NEWLINE, SPACE, QUOTE, PLUS, MINUS, ZERO, NINE = map(np.uint8, b'\t\n "+-09')


@kernel
def has_padded_number(text: Array, separator: np.uint8) -> bool:
    """Whether a cell after the first starts like 007, +7, -07 or a space."""
    befores, firsts, seconds = text[:-2], text[1:-1], text[2:]
    found = False
    for place in range(len(befores)):  # No branch and no early exit, so that it runs as SIMD.
        before, first, second = befores[place], firsts[place], seconds[place]
        opens = (before == separator) | (before == NEWLINE) | (before == QUOTE)
        zero = (first == ZERO) & (second >= ZERO) & (second <= NINE)
        sign = (first == PLUS) | ((first == MINUS) & (second == ZERO))
        space = ((first == SPACE) | (first == TAB)) & (first != separator)
        found |= opens & (zero | sign | space)
    return found
