"""A database's rows or a stored object, read by the same rules as a frame or a local file."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.databases import read_query
from ripplerec.io.objects import download_parquet, download_text
from ripplerec.io.reading.headers import Shape
from ripplerec.io.reading.layouts import format_of
from ripplerec.io.reading.sources import open_table
from ripplerec.io.reading.table import Table
from ripplerec.io.urls import Url


def open_url(url: Url, shape: Shape, options: ReadOptions) -> Table:
    if url.kind != "objects":
        return open_table(read_query(url), replace(shape, what=str(url)), options)
    with TemporaryDirectory(prefix="ripplerec-") as scratch:
        files, copy, original = _download(url, Path(scratch))
        try:
            table = open_table(files, shape, options)
        except InputError as error:
            raise InputError(str(error).replace(copy, original)) from None
    table.name = url.name
    table.parts = [part._replace(name=part.name.replace(copy, original)) for part in table.parts]
    return table


def _download(url: Url, folder: Path) -> tuple[list[Path], str, str]:
    """The local copies, the start of their names, and what that stands for in messages."""
    match "parquet" if url.name.endswith("/") else format_of(Path(url)):
        case "parquet":
            download_parquet(url, file := folder / "copy.parquet")
            return [file], str(file), url.name
        case "text" | "json" if not url.name.endswith((".bz2", ".xz")):
            scheme = url.name.partition(":")[0]
            return download_text(url, folder), f"{folder}{os.sep}", f"{scheme}://"
    raise InputError(
        f"Cannot read {url}: name a Parquet, CSV or JSON object (.gz is fine), a pattern such as "
        "FOLDER/*.csv, or a folder of Parquet parts with a / at its end. Download other formats."
    )
