"""The explorer's files. They are served as they are, with no build step."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from ripplerec.server.replies import HEADERS, HttpError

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

router = APIRouter(include_in_schema=False)


@router.get("/")
async def explorer() -> FileResponse:
    return await static("index.html")


@router.get("/static/{name}")
async def static(name: str) -> FileResponse:
    if (path := FILES.get(name)) is None:
        raise HttpError(404, "Not Found.", "url")
    return FileResponse(
        path, 200, HEADERS | {"Content-Security-Policy": POLICY}, TYPES[path.suffix]
    )
