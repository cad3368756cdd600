"""From a model's path or URL to its store."""

import os
import re
import sys
from pathlib import Path

from ripplerec.data.types import FilePath
from ripplerec.errors import InputError, RipplerecError, require_extra
from ripplerec.process import require_unforked
from ripplerec.store.folder import ModelFolder
from ripplerec.store.interface import Store

# A URL in quotes, after a prefix or with no scheme, or libpq's `key=value` form. As the name of a
# new folder, it would keep a fit from the replicas, and might put a password on the disk.
_MEANT_FOR_A_DATABASE = re.compile(r"://|[?&]model=|\b(host|dbname)=.* \w+=")


def open_store(model: FilePath) -> Store:
    """The store at a place, which may hold no model yet. Nothing is read until it is used."""
    require_unforked()
    if sys.platform == "win32":
        raise RipplerecError(
            "Saved models do not work on Windows, which cannot replace or erase a file that "
            "is in use. Run ripplerec under WSL."
        )
    if not (text := os.fspath(model)):
        raise InputError("The model's folder or URL is empty. Is its variable set?")
    if not (url := re.match(r"([\w+]{2,}):(//?)", text)):
        if _MEANT_FOR_A_DATABASE.search(text) and not Path(text).is_dir():
            raise InputError(
                "A model's URL is postgresql://USER@HOST:PORT/DATABASE?model=NAME, "
                "with no quote, space or prefix before it."
            )
        return ModelFolder(model)
    if url[1].lower().partition("+")[0] not in ("postgresql", "postgres"):
        raise InputError(
            f"A model is in a folder or in PostgreSQL, so it cannot be at {url[1]}://."
        )
    if url[2] == "/":
        raise InputError(f"A URL starts with {url[1]}://. Pass it as text: a Path drops a slash.")
    require_extra("postgresql", "psycopg", "platformdirs", purpose="A model in PostgreSQL")
    from ripplerec.store.postgres.address import Address
    from ripplerec.store.postgres.store import PostgresStore

    return PostgresStore(Address.parse(text))
