"""Local copies of stored objects, so that they are read by the same rules as files."""

import os
from pathlib import Path

from ripplerec.errors import InputError
from ripplerec.io.objects import download_parquet, download_text
from ripplerec.io.reading.layouts import format_of
from ripplerec.io.urls import Url


def download(url: Url, folder: Path) -> tuple[list[Path], str, str]:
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
