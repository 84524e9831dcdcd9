"""Unpacking an archive: plain files only, and only inside its folder."""

import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from mizuoto.core import codes
from mizuoto.core.errors import MizuotoError, quoted
from mizuoto.core.storage import stays_inside

MOST_BYTES = 200 * 2**30
MOST_FILES = 200_000


def unpack(archive: Path) -> list[Path]:
    """Unpack beside the archive, and return the files made."""
    made: list[Path] = []
    total = 0
    try:
        for name, size, content in _zip_members(archive) if zipfile.is_zipfile(archive) else _tar_members(archive):
            target = archive.parent / name
            if content is None or not stays_inside(name) or target == archive:
                raise ValueError(f"{quoted(name)} is not a plain file inside the model's folder")
            total += size
            if total > MOST_BYTES or len(made) >= MOST_FILES:
                raise ValueError(f"it holds more than {MOST_BYTES >> 30} GiB or {MOST_FILES} files")
            target.parent.mkdir(parents=True, exist_ok=True)
            with content, target.open("wb") as out:
                shutil.copyfileobj(content, out)
            made.append(target)
    except (ValueError, EOFError, RuntimeError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        message = f"{archive.name} cannot be unpacked: {error}."
        raise MizuotoError(message, "Tell the engine's author.", codes.MODEL_CORRUPT) from error
    return made


def _zip_members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                is_link = stat.S_ISLNK(member.external_attr >> 16)
                yield member.filename, member.file_size, None if is_link else archive.open(member)


def _tar_members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if not member.isdir():
                yield member.name, member.size, archive.extractfile(member) if member.isfile() else None
