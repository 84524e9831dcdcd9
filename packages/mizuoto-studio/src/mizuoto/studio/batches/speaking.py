"""Speaking one micro-batch. This machine and a cluster's workers run the same code, and so make the same files."""

import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from mizuoto.core import AudioWriter, Mizuoto, MizuotoError, Plan, Progress, SpeechStream, codes


@dataclass(frozen=True)
class Spoken:
    #: A whole file.
    audio: bytes = field(repr=False)
    duration: float
    warnings: tuple[str, ...]
    #: That of the plan as it ran, which covers the weights of the machine that ran it.
    fingerprint: str


Outcome = Spoken | MizuotoError


def speak_rows(
    tts: Mizuoto, plans: Sequence[Plan], format: str, on_progress: Callable[[Progress], object] | None = None
) -> list[Outcome]:
    with ExitStack() as opened:
        streams = list(map(opened.enter_context, tts.stream_together(plans, on_progress=on_progress)))
        return [_encoded(stream, format) for stream in streams]


def _encoded(stream: SpeechStream, format: str) -> Outcome:
    file, count = io.BytesIO(), 0
    try:
        with AudioWriter(file, stream.sample_rate, format=format, origins=[stream.origin]) as writer:
            for chunk in stream:
                writer.write(chunk.samples)
                count += len(chunk.samples)
    except MizuotoError as error:
        if error.code == codes.CANCELLED:
            raise
        return MizuotoError(error.message, error.hint, error.code)  # without its frames, which may hold tensors
    return Spoken(file.getvalue(), count / stream.sample_rate, stream.warnings, stream.plan.fingerprint)
