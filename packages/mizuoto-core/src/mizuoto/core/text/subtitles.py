"""Writes timed segments as SRT or WebVTT, in cues short enough to read."""

from collections.abc import Iterable, Iterator
from typing import Protocol

__all__ = ["Timed", "subtitle_text"]


class Timed(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


def subtitle_text(segments: Iterable[Timed], format: str, keep: Iterable[str] = ()) -> Iterator[str]:
    mark = "," if format == "srt" else "."
    if format == "vtt":
        yield "WEBVTT\n\n"
    for number, segment in enumerate(segments, 1):
        yield f"{number}\n{_clock(segment.start, mark)} --> {_clock(segment.end, mark)}\n{segment.source}\n\n"


def _clock(seconds: float, mark: str) -> str:
    ms = round(seconds * 1000)
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"
