"""The console's files. They hold no data, so they need no token."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from microdet.server.routes.inputs import TheCell

router = APIRouter(include_in_schema=False)

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    file.name: file for file in (Path(__file__).parents[1] / "console").iterdir() if file.suffix in _TYPES
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@router.get("/")
def page() -> Response:
    return console_file("index.html")


@router.get("/console/access")
async def access(cell: TheCell) -> dict[str, bool]:
    return {"needs_token": bool(cell.settings.token)}


@router.get("/console/{name}")
def console_file(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "the console has no such file")
    return Response(_FILES[name].read_bytes(), 200, _HEADERS, _TYPES[_FILES[name].suffix])
