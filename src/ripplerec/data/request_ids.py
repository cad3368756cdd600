"""The id of a served list: a random number inside, and text outside."""

import random

import polars as pl

from ripplerec.kernels.csr import Array

_random = random.Random()  # A program that seeds the shared one must not repeat ids.


def new_request_id() -> tuple[int, str]:
    """The text starts with a letter, so that no spreadsheet takes it for a number."""
    number = _random.getrandbits(63)
    return number, f"r{number:016x}"


def request_numbers(texts: pl.Series) -> Array:
    """0 for a gap, and for any text that is not such an id."""
    digits = texts.cast(pl.String).str.extract(r"^r([0-9a-f]{16})$")
    return digits.str.to_integer(base=16, strict=False).fill_null(0).to_numpy(writable=True)
