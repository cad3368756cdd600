"""Object storage, through Polars, which takes each provider's keys from the environment."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import polars as pl

from ripplerec.errors import InputError
from ripplerec.io.urls import Url


def download_parquet(url: Url, file: Path) -> None:
    """Copy an object, or all those of a folder or a pattern, into one local file."""
    address = url.address + "**/*.parquet" * url.address.endswith("/")
    many = "*" in address
    with reporting("read", url):
        scan = pl.scan_parquet(address, glob=many, hive_partitioning=many)
        scan.sink_parquet(file, compression="lz4")


def download_text(url: Url, folder: Path) -> list[Path]:
    """Copy each object that matches into `folder`, unpacked, under its bucket and key."""
    files: dict[Path, None] = {}
    with reporting("read", url):
        scan = pl.scan_lines(url.address, glob="*" in url.address, include_file_paths="url")
        for batch in scan.collect_batches():
            for (address,), lines in batch.group_by("url", maintain_order=True):
                key = PurePosixPath(re.sub(r"^\w+://|\.gz$", "", address))
                file = folder.joinpath(*(part for part in key.parts if part not in ("/", "..")))
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("ab") as copy:
                    lines.drop("url").write_csv(copy, include_header=False, quote_style="never")
                files[file] = None
    if not files:
        raise InputError(f"{url} is empty, or matches no object.")
    return list(files)


@contextmanager
def reporting(verb: str, url: Url) -> Iterator[None]:
    """Turn the storage client's page of text into one line."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot {verb} {url}: {_cause(str(error)).rstrip('. ')}.") from None
    except pl.exceptions.PanicException:  # At a time zone such as +05:30, for one.
        raise InputError(f"Polars cannot {verb} {url}. Use a local copy instead.") from None


def _cause(message: str) -> str:
    if "invalid utf8" in message:
        return "it is not UTF-8 text. Download it, and pass --encoding"
    if "expanded paths were empty" in message:
        return "it matches no Parquet object. For text, use a pattern such as FOLDER/*.csv"
    # The rest of a refusal may quote the request's key and signature.
    if refusal := re.search("<Message>(.*?)</Message>", message):
        return refusal[1]
    return message.partition("\n")[0].removeprefix("object-store error: ")[:300]
