"""What is wrong with a line that is not TOML, in the words of whoever typed it."""

import re

_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_TEXT_OR_COMMENT = re.compile(r""""(?:\\.|[^\\"])*"|'[^']*'|#.*""")
# The first that fits, once the line's quoted text and its comment are taken out.
_SLIPS = {
    r"[‘’“”]": 'Use "straight quotes", not curly ones',
    r"[\xa0\u2000-\u200f\u202f\u3000\ufeff]": "It holds an invisible character. Type it again",
    r"^\s*(//|;|--)": "A comment starts with #",
    r"""["']""": "A quote is never closed",
    r"^\s*\[[\w.]+ +\w[\w ]*\]": "Join the words of a name with _",
    r"^\s*\w+\s*:": "Put = between a key and its value",
    r"\{[^}]*$": "Write all of { ... } on one line",
    r"=\s*\d+,\d": "Write a decimal with a point, as in 1.2",
    r"=\s*[\d.]+\s*%": "Write a share as a fraction, such as 0.2 for 20%",
    r"=\s*(?!true|false)(?i:true|false|yes|no)\b": "Write true or false, in lower case",
    r"[=,]\s*\[?\s*(?!true\b|false\b)([^\W\d]|0\d)[^=]*$": 'Text and ids take "quotes"',
}


def syntax_mistake(text: str, error: ValueError) -> str:
    """The line that the parser stopped at, and how to mend it if it has one of the usual slips."""
    if (place := _PLACE.search(cause := str(error))) is None:
        return f": not valid TOML. {cause}."
    number = int(place[1] or text.rstrip().count("\n") + 1)
    line = text.split("\n")[number - 1].strip(" \t\r")[:200]
    bare = _TEXT_OR_COMMENT.sub("", line)
    slips = (advice for slip, advice in _SLIPS.items() if re.search(slip, bare))
    advice = next(slips, cause[: place.start()])
    shown = "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in line)
    return f", line {number}: not valid TOML. {advice}. The line is: {shown}"
