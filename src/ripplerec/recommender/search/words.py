"""Text as the words that a search compares, without case or accents."""

import re
import unicodedata

# Latin, Hebrew and Arabic marks, and signs that people do not type. Other scripts' marks are
# vowels, so they stay.
_DROPPED = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200f'’`]")
_SIGNS = str.maketrans({"™": " ", "´": "'"})  # Unicode would decompose these into others.
_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}
)
# Chinese and Japanese have no spaces, so there each character stands for a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:\.\d+)?|[{_UNSPACED}]|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0e4e])+")
_ASCII_WORD = re.compile(r"[a-z]+|\d+(?:\.\d+)?")  # the same for ASCII, and quicker


def folded(text: str) -> str:
    """In lower case, without accents or apostrophes, and with single spaces."""
    if text.isascii():
        return " ".join(text.lower().replace("'", "").replace("`", "").split())
    letters = unicodedata.normalize("NFKD", text.translate(_SIGNS)).casefold().translate(_LETTERS)
    return " ".join(unicodedata.normalize("NFC", _DROPPED.sub("", letters)).split())


def words_of(text: str) -> list[str]:
    """The words of folded text. Numbers stand apart, so that 500ml and 500 ml are the same."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)
