"""Items' pictures in the explorer.

Loading a picture tells its host who is looking at what, and a catalogue's addresses may come from
anyone. So the browser loads only from hosts that the operator has named.
"""

import re
from collections.abc import Iterable

import polars as pl

from ripplerec.errors import InputError

_HOST = re.compile(r"(?:(https?)://)?([a-z0-9-]+(?:\.[a-z0-9-]+)*)(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_COLUMN = re.compile(r"image|img|picture|photo|thumb|poster|cover", re.IGNORECASE)
_FILE = r"(?i)\.(avif|gif|jpe?g|png|svg|webp)\b"


def image_origins(hosts: Iterable[str]) -> tuple[str, ...]:
    """Each host as a browser writes its origin. Without a scheme, it means HTTPS."""
    origins = []
    for host in hosts:
        if not (match := _HOST.fullmatch(host.lower())):
            raise InputError(
                f"--image-host takes one host, such as cdn.shop.example or http://localhost:9000, "
                f"not {host[:100]!r}."
            )
        scheme, name, port = match[1] or "https", match[2], int(match[3] or 0)
        is_default = port in (0, _DEFAULT_PORTS[scheme])
        origins.append(f"{scheme}://{name}" + ("" if is_default else f":{port}"))
    return tuple(origins)


def web_addresses(column: pl.Series) -> pl.Series | None:
    """The column's filled cells, or the first of each list, if most are web addresses."""
    cells = column.list.first() if column.dtype == pl.List else column
    if cells.dtype != pl.String:
        return None
    cells = cells.filter(cells != "")
    return cells if 2 * cells.str.contains("^https?://").sum() > len(cells) else None


def image_column(items: pl.DataFrame) -> str | None:
    """The first column of web addresses that its name, or their endings, show to be pictures."""
    for column in items:
        if (cells := web_addresses(column)) is None:
            continue
        if _COLUMN.search(column.name) or 2 * cells.str.contains(_FILE).sum() > len(cells):
            return column.name
    return None
