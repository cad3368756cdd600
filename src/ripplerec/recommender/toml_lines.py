"""On which line a TOML file sets a value. The standard parser keeps no positions."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

# Strings and comments are matched only so that the brackets and line ends in them are passed over.
_TOKEN = re.compile(
    r"""(?s:"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5})|"(?:\\.|[^\\"])*"|'[^']*'|#.*|[][{}\n]"""
)


def line_of(text: str, keys: Sequence[str]) -> int:
    """Where the statement starts that sets this value of a valid file, or else the table around it.

    That is the last statement of the shortest start of the file which has it.
    """
    ends, brackets = [0], 0
    for token in _TOKEN.finditer(text := text + "\n"):
        brackets += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and not brackets:
            ends.append(token.end())

    def keys_found(end: int) -> int:
        table: Any = tomllib.loads(text[:end])
        for found, key in enumerate(keys):
            if not isinstance(table, dict) or key not in table:
                return found
            table = table[key]
        return len(keys)

    statement = bisect_left(ends, keys_found(ends[-1]), lo=1, key=keys_found)
    return text.count("\n", 0, ends[statement - 1]) + 1
