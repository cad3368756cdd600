"""The explorer's routes. Its files are served as they are, with no build step."""

from html import escape
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from ripplerec.server.presentation import presentation
from ripplerec.server.replies import HEADERS, HttpError, reply
from ripplerec.server.service import service_of

FOLDER = Path(__file__).with_name("static")
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
FILES = {path.name: path for path in FOLDER.iterdir() if path.suffix in TYPES}
# Only this server's own files run, even if an item's name were ever taken for markup.
POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
SIGN_IN = (
    "This server needs a token. When the browser asks, leave the user name empty, and give the "
    "token as the password. Whoever runs the server has it."
)

router = APIRouter(include_in_schema=False)


@router.get("/")
async def explorer(request: Request) -> FileResponse:
    return await static(request, "index.html")


@router.get("/static/{name}")
async def static(request: Request, name: str) -> FileResponse:
    if (path := FILES.get(name)) is None:
        raise HttpError(404, "Not Found.", "url")
    images = " ".join(["img-src 'self'", *request.app.state.image_origins])
    headers = HEADERS | {"Content-Security-Policy": f"{POLICY}; {images}"}
    return FileResponse(path, 200, headers, TYPES[path.suffix])


@router.get("/presentation")
async def present(request: Request) -> Response:
    shown = await service_of(request).read(presentation)
    return reply(shown | {"image_origins": request.app.state.image_origins})


def refusal_page(error: HttpError) -> HTMLResponse:
    """The guard's refusal, for a person with a browser. It can load no other file."""
    headers = HEADERS | {"Content-Security-Policy": f"{POLICY}; style-src 'unsafe-inline'"}
    title, advice = "The server refused this page", error.message
    if error.status == 401:
        # Basic makes a browser ask for the token, and then send it with the explorer's requests.
        headers["WWW-Authenticate"] = 'Basic realm="ripplerec"'
        title, advice = "Sign in to ripplerec", SIGN_IN
    page = FILES["refusal.html"].read_text("utf-8")
    page = page.replace("$title", title).replace("$advice", escape(advice))
    return HTMLResponse(page, error.status, headers)
