"""The secrets that open the server."""

from base64 import b64decode
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Literal

from ripplerec.errors import InputError

Right = Literal["read", "write"]


@dataclass(frozen=True)
class Tokens:
    write: str | None = field(default=None, repr=False)
    read: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for token in (self.write, self.read):
            if token is not None and not (token and all("!" <= char <= "~" for char in token)):
                raise InputError("A token must be printable ASCII, with no spaces.")
        if self.write and self.write == self.read:
            raise InputError("The read-only token must differ from the other one.")

    def __bool__(self) -> bool:
        return bool(self.write or self.read)

    def right(self, authorization: bytes) -> Right | None:
        """What an Authorization header allows."""
        given = _token_in(authorization)
        if self.write and compare_digest(given, self.write.encode()):
            return "write"
        return "read" if self.read and compare_digest(given, self.read.encode()) else None


def _token_in(authorization: bytes) -> bytes:
    """Programs send a bearer token. A browser sends it as a password, under any user name."""
    scheme, _, value = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""
