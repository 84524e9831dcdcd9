"""The web page's files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parents[1] / "static"
#: Not from `mimetypes`, which on Windows may call a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


@router.api_route("/", methods=["GET", "HEAD"])
def page() -> Response:
    return static_file("index.html")


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    for path in _FOLDER.iterdir():
        if path.name == name and path.suffix in _TYPES:
            return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])
    raise HTTPException(404)
