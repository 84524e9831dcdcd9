"""What narrating gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mizuoto.core import Segment, Take


@dataclass(frozen=True, kw_only=True)
class NarratedChapter:
    number: int
    title: str
    #: The file that holds it. None for a stream.
    path: str | None
    #: Seconds from the start of that file.
    start: float
    end: float
    segments: tuple[Segment, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Overrun:
    """A cue whose speech goes on after it ends."""

    #: That of its timing, in the subtitle file.
    line: int
    text: str
    start: float
    end: float
    #: When the speech ends.
    speech_end: float


@dataclass(frozen=True, kw_only=True)
class Narration:
    #: How the file was read: "text", "script", "subtitles" or "epub".
    kind: str
    chapters: tuple[NarratedChapter, ...]
    #: Seconds, of all files together.
    duration: float
    sample_rate: int
    seed: int
    #: Segments that an engine spoke in this run, and those that came from the cache.
    spoken: int
    reused: int
    overruns: tuple[Overrun, ...]
    warnings: tuple[str, ...]
    notices: tuple[str, ...]
    #: The voices that a model invented, by speaker. The narrator is None.
    takes: Mapping[str | None, tuple[Take, ...]] = field(repr=False)
