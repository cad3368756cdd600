"""HTML entities in product text, which many shops store ready for a web page."""

import html
import re

import polars as pl

_BODY = r"(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
_ENTITY = re.compile(rf"&(?:amp;)*({_BODY})")  # Some are escaped twice.
_ESCAPED_TEXT = rf"^[^&<>]*(?:&{_BODY}[^&<>]*)+$"


def without_entities(texts: pl.Series) -> pl.Series:
    """ "Bath &amp; Body" as "Bath & Body". Text with a bare &, < or > was never escaped."""
    if texts.dtype != pl.String or not len(rows := texts.str.contains(_ESCAPED_TEXT).arg_true()):
        return texts
    decoded = [_ENTITY.sub(_character, text).strip() or None for text in texts.gather(rows)]
    return texts.clone().scatter(rows, pl.Series(decoded, dtype=pl.String))


def _character(entity: re.Match[str]) -> str:
    """Angle brackets stay escaped, so that decoding never makes markup."""
    escaped = f"&{entity[1]}"
    character = html.unescape(escaped).replace("\xa0", " ")
    return character if len(character) == 1 and character not in "<>" else escaped
