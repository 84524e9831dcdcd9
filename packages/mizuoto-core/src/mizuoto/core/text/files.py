"""Reads text files in the encodings that people save them in."""

import os
from pathlib import Path

from mizuoto.core.errors import RequestError

__all__ = ["decode_text", "read_text"]


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    try:
        return data.decode(encoding or "utf-8-sig")
    except (UnicodeError, LookupError) as error:
        raise RequestError(f"Could not read {name} as text: {error}.") from error


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    try:
        return decode_text(Path(path).read_bytes(), os.fspath(path), encoding)
    except OSError as error:
        raise RequestError(f"Could not read {path}: {error}.") from error
