"""Writing a job's files so that being killed loses nothing, and leaves nothing that the next run does not clear."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from mizuoto.core import MizuotoError, RequestError, codes


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def real(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a full disk or a forbidden folder as an error of ours."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        hint = "Check the path, its permissions and the free space. What was finished is kept."
        raise MizuotoError(f"Could not write {path}: {error.strerror or error}.", hint, codes.STORAGE_FAILED) from error


@contextmanager
def staged(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole. Its temporary name is the same on every run."""
    partial = path.with_name(f".{digest(path.name)[:16]}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        try:
            with partial.open("x+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def sole_writer(home: Path, output: Path) -> Iterator[None]:
    """Refuse a second job on the same output. The system frees the lock of a process that was killed."""
    path = home / "cache" / "studio" / "locks" / digest(str(output))
    lock = FileLock(path)
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout:
                message = f"Another job is writing {output}."
                raise RequestError(message, "Wait for it to end, or choose another output.") from None
        yield
    finally:
        lock.release()
