"""Answers as JSON. Every error is an object that says what is wrong, and with which field."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from ripplerec.errors import InputError, RipplerecError, StoreError, get_logger
from ripplerec.server.limits import MAX_BODY_BYTES

Json = dict[str, Any]

logger = get_logger("uvicorn.error")

# Nothing here may be cached, since the next event changes it, or be read as another type.
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_CELL = re.compile(r"row (\d+), column '([^']*)'")


def reply(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), 200, HEADERS, "application/json")


class HttpError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.status, self.message, self.field, self.headers = status, message, field, headers

    @staticmethod
    def too_large() -> "HttpError":
        return HttpError(413, f"The body is past the limit of {MAX_BODY_BYTES:,} bytes.", "body")

    @staticmethod
    def outage() -> "HttpError":
        message = "The model's database cannot be used. Try again later, keeping any event ids."
        return HttpError(503, message, headers={"Retry-After": "1"})

    @staticmethod
    def invalid(place: tuple[int | str, ...], problem: str) -> "HttpError":
        """`place` leads into the input, as in ("pairs", 3, "item")."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in place)
        field = "".join(steps).removeprefix(".") or "body"
        return HttpError(422, f"{field}: {problem}.", field)

    def response(self) -> Response:
        # `json` escapes a name that is not valid Unicode, where `to_json` would raise.
        body = json.dumps({"error": self.message, "field": self.field})
        return Response(body, self.status, {**HEADERS, **(self.headers or {})}, "application/json")


@contextmanager
def errors_of_field(field: str) -> Iterator[None]:
    """Turn an `InputError` into a 422 that names this field, or the body's cell at fault."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"--(where|boost|promote)\b", r"\1", str(error))
        if field == "body" and (cell := _CELL.search(message)):
            field = f"[{int(cell[1]) - 1}].{cell[2]}"
        raise HttpError(422, message, field) from None


async def answer_error(request: Request, error: Exception) -> Response:
    return _as_http_error(error).response()


HANDLED = HttpError, RequestValidationError, HTTPException, RipplerecError, OSError, Exception


def _as_http_error(error: Exception) -> HttpError:
    match error:
        case HttpError():
            return error
        case RequestValidationError():
            first = error.errors()[0]
            if first["type"] == "json_invalid" or isinstance(error.body, bytes):
                return HttpError.invalid((), "send valid JSON, as Content-Type: application/json")
            return HttpError.invalid(first["loc"][1:], first["msg"])
        case HTTPException(status_code=413):
            return HttpError.too_large()
        case HTTPException():
            field = {400: "body", 405: "method"}.get(error.status_code, "url")
            return HttpError(error.status_code, f"{error.detail}.", field, error.headers)
        case InputError():
            return HttpError(422, str(error))
        case StoreError():
            logger.error("%s", error)
            return HttpError.outage()
        case RipplerecError() | OSError():  # Such as a full disk. Paths are not for the caller.
            logger.error("%s", error)
            return HttpError(503, "The saved model cannot be used. The server's log says why.")
    return HttpError(500, "The server failed. Its log says why.")
