"""A look at the edges of a text file's cells, at the speed of memory.

The loops have no branch and no early exit, so that they run as SIMD.
"""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.rows import Array

TAB, NEWLINE, RETURN, SPACE, QUOTE, PLUS, MINUS, ZERO, NINE, TILDE = map(np.uint8, b'\t\n\r "+-09~')


@kernel
def has_padded_number(text: Array, separator: np.uint8) -> bool:
    """Whether a cell after the first starts like 007, +7, -07 or a space."""
    befores, firsts, seconds = text[:-2], text[1:-1], text[2:]
    found = False
    for place in range(len(befores)):
        before, first, second = befores[place], firsts[place], seconds[place]
        opens = (before == separator) | (before == NEWLINE) | (before == QUOTE)
        zero = (first == ZERO) & (second >= ZERO) & (second <= NINE)
        sign = (first == PLUS) | ((first == MINUS) & (second == ZERO))
        space = ((first == SPACE) | (first == TAB)) & (first != separator)
        found |= opens & (zero | sign | space)
    return found


@kernel
def may_have_padded_cell(text: Array, separator: np.uint8) -> bool:
    """Whether there is a quote, or a byte that may be a space beside the edge of a cell."""
    lefts, rights = text[:-1], text[1:]
    found = False
    for place in range(len(lefts)):
        left, right = lefts[place], rights[place]
        left_edge = (left == separator) | (left == NEWLINE) | (left == RETURN)
        right_edge = (right == separator) | (right == NEWLINE) | (right == RETURN)
        left_blank = ~left_edge & ((left <= SPACE) | (left > TILDE))
        right_blank = ~right_edge & ((right <= SPACE) | (right > TILDE))
        found |= (left == QUOTE) | (left_edge & right_blank) | (left_blank & right_edge)
    return found
