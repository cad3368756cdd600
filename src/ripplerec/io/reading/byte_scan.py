"""One pass over a text file's bytes, which spares a clean file several over its cells."""

from codecs import BOM_UTF8
from mmap import mmap
from typing import NamedTuple

import numpy as np

from ripplerec.io.reading.table import MAX_CELL
from ripplerec.kernels.text import find_oddities
from ripplerec.kernels.threads import each

SCAN_BYTES = 2**24

Text = bytes | mmap


class ByteScan(NamedTuple):
    has_quotes: bool
    has_padded_numbers: bool  # such as 007, which must not become 7
    is_tidy: bool  # No cell is quoted, too long, escaped with an apostrophe, or padded with spaces.


def scan_bytes(text: Text, separator: str) -> ByteScan:
    cells = np.frombuffer(text, np.uint8)[len(BOM_UTF8) * (text[:3] == BOM_UTF8) :]
    # The kernel looks at three bytes at a time, so pieces overlap by two, and both ends are
    # scanned as if a line break lay beyond them.
    ends = (b"\n" + cells[:2].tobytes(), cells[-2:].tobytes() + b"\n")
    pieces = [np.frombuffer(end, np.uint8) for end in ends]
    pieces += [cells[start : start + SCAN_BYTES + 2] for start in range(0, len(cells), SCAN_BYTES)]
    spread = each if len(cells) > SCAN_BYTES else map
    found = spread(lambda piece: find_oddities(piece, np.uint8(ord(separator))), pieces)
    quoted, padded, untidy = map(any, zip(*found, strict=True))
    return ByteScan(quoted, padded, not (quoted or untidy or _may_have_long_line(text)))


def _may_have_long_line(text: Text) -> bool:
    step = MAX_CELL // 2
    starts = range(0, len(text) - step, step)
    return any(text.find(b"\n", start, start + step) < 0 for start in starts)
