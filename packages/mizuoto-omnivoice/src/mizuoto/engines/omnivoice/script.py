"""One row's way through the model: its chunks, and how long each is."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

from mizuoto.core import codes
from mizuoto.engines.omnivoice.chunking import safe_chunks, upstream_chunks
from mizuoto.engines.omnivoice.duration import DEFAULT_PACE, Pace, estimate_frames, weight
from mizuoto.engines.omnivoice.settings import Settings
from mizuoto.engines.omnivoice.text import on_one_line
from mizuoto.runtime.engine import EngineError, Row

#: Far beyond any limit, and small enough to be an integer.
_ENDLESS = 1e15
#: Without `raw`, the longest chunk, unless the request raises `audio_chunk_threshold` above it.
_LONGEST_SECONDS = 120


@dataclass(frozen=True)
class Chunk:
    text: str
    frames: int


@dataclass(frozen=True)
class Script:
    chunks: tuple[Chunk, ...]
    #: The row was over the threshold. Upstream generates such rows after all the others.
    is_long: bool


def write_script(row: Row, pace: Pace | None, settings: Settings, frame_rate: int, *, raw: bool) -> Script:
    """Plan a row. `pace` is its reference's, if it has one."""
    text = row.text if raw else on_one_line(row.text)
    speed, duration = row.params.get("speed") or 1.0, row.params.get("duration")
    if duration is None:
        frames = _whole(estimate_frames(text, pace or DEFAULT_PACE) / speed)
    else:
        # Upstream truncates, so that 1.16 seconds are 28 frames and not 29.
        frames = _whole(duration * frame_rate + (0 if raw else 0.5))
        speed = _whole(estimate_frames(text, pace or DEFAULT_PACE)) / frames
    is_long = frames > int(min(settings.audio_chunk_threshold * frame_rate, _ENDLESS)) and bool(text.strip())
    chunks = [Chunk(text, frames)]
    if is_long:
        length = int(min(settings.audio_chunk_duration * frame_rate / (frames / len(text)), _ENDLESS))
        texts = upstream_chunks(text, length) if raw else safe_chunks(text, length)
        chunks = _estimated(texts, pace, speed, raw=raw) if raw or duration is None else _shared(texts, frames)
    if not raw:
        longest = max(_LONGEST_SECONDS, settings.audio_chunk_threshold, 2 * settings.audio_chunk_duration)
        for chunk in chunks:
            refuse_too_long(chunk, longest * frame_rate, frame_rate)
    return Script(tuple(chunks), is_long)


def refuse_too_long(chunk: Chunk, most_frames: float, frame_rate: int) -> None:
    if chunk.frames > most_frames:
        raise EngineError(
            f"Speaking {chunk.text[:40]!r} would take {chunk.frames / frame_rate:.4g} seconds in one piece, "
            f"and the limit is {max(most_frames, 0) / frame_rate:.4g}.",
            {"hint": "Raise speed, lower duration, shorten the text, or check the reference's transcript."},
            codes.INVALID_INPUT,
        )


def _estimated(texts: list[str], pace: Pace | None, speed: float, *, raw: bool) -> list[Chunk]:
    chunks = []
    for text in texts:
        chunks.append(Chunk(text, _whole(estimate_frames(text, pace or DEFAULT_PACE) / speed)))
        if raw and pace is None:
            # Upstream paces the rest by the first chunk, and so applies the speed to them twice.
            pace = Pace(text, chunks[0].frames)
    return chunks


def _shared(texts: list[str], frames: int) -> list[Chunk]:
    """Divide the frames by the texts' weights, so that they add up to the duration asked for."""
    weights = list(accumulate(max(weight(text), 1.0) for text in texts))
    ends = [0, *(round(frames * total / weights[-1]) for total in weights)]
    return [Chunk(text, max(1, end - start)) for text, (start, end) in zip(texts, pairwise(ends), strict=True)]


def _whole(frames: float) -> int:
    return max(1, int(min(frames, _ENDLESS)))
