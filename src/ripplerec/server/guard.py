"""Who may talk to the server. A request is judged by its headers, before its body is read."""

from functools import lru_cache
from ipaddress import ip_address

from starlette.types import ASGIApp, Receive, Scope, Send

from ripplerec.server.explorer import refusal_page
from ripplerec.server.limits import MAX_BODY_BYTES, MAX_URL_BYTES
from ripplerec.server.replies import HttpError
from ripplerec.server.tokens import Tokens

Headers = dict[bytes, bytes]

RIGHT = "ripplerec.right"  # the key in a request's scope
PROXY_HEADERS = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-proto "
    b"x-forwarded-server x-real-ip cf-connecting-ip true-client-ip".split()
)


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self.app, self.tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            try:
                self._admit(scope, headers)
            except HttpError as error:
                wants_page = b"text/html" in headers.get(b"accept", b"")
                answer = refusal_page(error) if wants_page else error.response()
        await answer(scope, receive, send)

    def _admit(self, scope: Scope, headers: Headers) -> None:
        _require_same_origin(scope, headers)
        if not self.tokens:
            _require_local(scope, headers)
            scope[RIGHT] = "write"
        elif scope["path"] != "/health":
            scope[RIGHT] = self.tokens.right(headers.get(b"authorization", b""))
            if scope[RIGHT] is None:
                challenge = {"WWW-Authenticate": 'Bearer realm="ripplerec"'}
                message = "Send a valid token, as Authorization: Bearer TOKEN."
                raise HttpError(401, message, "Authorization", challenge)
        _require_modest_size(scope, headers)


@lru_cache(256)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _require_same_origin(scope: Scope, headers: Headers) -> None:
    """Browsers say which page made a request. Other clients say nothing, and pass."""
    site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
    if site is None:
        is_own = origin is None or origin.partition(b"://")[2] == headers.get(b"host")
    else:
        follows_link = scope["path"] == "/" and headers.get(b"sec-fetch-dest") == b"document"
        is_own = site in (b"same-origin", b"none") or follows_link
    if not is_own:
        raise HttpError(403, "Pages from another origin cannot use this server.", "Origin")


def _require_local(scope: Scope, headers: Headers) -> None:
    # Any site can point its own name at 127.0.0.1, and would then count as the same origin.
    host = headers.get(b"host", b"").decode("latin-1").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name):
        message = "With no token, the host must be localhost or a loopback address."
        raise HttpError(403, f"{message} Start the server with --token.", "Host")
    is_remote = scope.get("client") and not is_loopback(scope["client"][0])
    if (is_remote or not PROXY_HEADERS.isdisjoint(headers)) and scope["path"] != "/health":
        message = "Requests through a proxy, or from another machine, need a token."
        raise HttpError(403, f"{message} Start the server with --token.", "Authorization")


def _require_modest_size(scope: Scope, headers: Headers) -> None:
    if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
        raise HttpError(414, f"The URL is past the limit of {MAX_URL_BYTES:,} bytes.", "url")
    if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
        raise HttpError.too_large()
