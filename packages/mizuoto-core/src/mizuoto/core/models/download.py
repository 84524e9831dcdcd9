"""Fetching pinned files: resumed where a run was cut, and trusted only by their SHA-256."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from mizuoto.core import codes
from mizuoto.core.errors import MizuotoError
from mizuoto.core.models.hubs import Hub, Refused
from mizuoto.core.models.pins import PinnedFile

_RETRY_WAITS = (0.2, 1.0)
_MOST_CONNECTIONS = 200


class _Failed(Exception):
    """This hub did not give the file at this revision."""


class _Unreachable(_Failed):
    """Nor would it at another revision."""


class _Dropped(Exception):
    """Worth another try."""


def fetch(
    file: PinnedFile,
    target: Path,
    hubs: Sequence[Hub],
    revisions: Mapping[str, str],
    on_bytes: Callable[[int], object] = lambda have: None,
) -> None:
    """Make `target` the pinned file. Until it is, its bytes lie in `<target>.part`, where the next run finds them."""
    partial = target.with_name(target.name + ".part")
    partial.parent.mkdir(parents=True, exist_ok=True)
    reasons = {}
    for hub in hubs:
        # A mirror may lack the pinned revision, and have the same bytes on its default branch.
        for revision in dict.fromkeys([revisions.get(hub.kind) or hub.default_revision, hub.default_revision]):
            try:
                _fetch_from(hub, revision, file, partial, on_bytes)
            except _Failed as failure:
                if hub.endpoint not in reasons or str(failure) != "HTTP 404":
                    reasons[hub.endpoint] = str(failure)
                if isinstance(failure, _Unreachable):
                    break
            else:
                partial.replace(target)
                return
    hint = "Run the command again: it resumes. HF_ENDPOINT or the setting download.mirrors names another source."
    if {"HTTP 401", "HTTP 403"} & set(reasons.values()):
        hint = f"If {hubs[0].repository} is gated or private, get access on the hub and set HF_TOKEN. {hint}"
    tried = "; ".join(f"{endpoint}: {reason}" for endpoint, reason in reasons.items())
    message = f"Could not download {file.path} of {hubs[0].repository} ({tried})."
    raise MizuotoError(message, hint, codes.DOWNLOAD_FAILED)


def _fetch_from(hub: Hub, revision: str, file: PinnedFile, partial: Path, on_bytes: Callable[[int], object]) -> None:
    partial.touch()
    resumed = furthest = partial.stat().st_size
    failures = 0
    for _ in range(_MOST_CONNECTIONS):
        try:
            if partial.stat().st_size < file.size:
                _receive(hub, revision, file, partial, on_bytes)
        except _Dropped as drop:
            have = partial.stat().st_size
            failures, furthest = (0, have) if have > furthest else (failures + 1, furthest)
            if failures > len(_RETRY_WAITS):
                raise _Unreachable(str(drop)) from drop
            time.sleep(_RETRY_WAITS[failures - 1] if failures else 0)
            continue
        if file.matches(partial):
            return
        partial.write_bytes(b"")
        if not resumed:
            raise _Failed("its size or SHA-256 is not the pinned one")
        resumed = furthest = 0  # the bytes from before may be what was wrong
    raise _Unreachable("the connection keeps dropping")


def _receive(hub: Hub, revision: str, file: PinnedFile, partial: Path, on_bytes: Callable[[int], object]) -> None:
    blocks = _blocks(hub, file.path, revision, partial.stat().st_size)
    with partial.open("r+b", buffering=0) as out:
        for position, block in blocks:
            out.seek(position)
            out.write(block)
            if position + len(block) > file.size:
                return
            on_bytes(position + len(block))


def _blocks(hub: Hub, path: str, revision: str, offset: int) -> Iterator[tuple[int, bytes]]:
    """Blocks with their offsets. Kept apart from the writing, so that a full disk is not blamed on the network."""
    try:
        with hub.open(path, revision, offset) as body:
            position = body.start
            for block in body.blocks:
                yield position, block
                position += len(block)
    except Refused as refusal:
        raise (_Dropped if refusal.status in (408, 429) or refusal.status >= 500 else _Failed)(refusal) from refusal
    except Exception as error:  # each client has its own transport errors
        raise _Dropped(f"{type(error).__name__}: {error}") from error
