"""Audio as bytes for the wire: piece by piece, or as a finished file whose header has the true length."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from mizuoto.core import AudioWriter, SpeechStream
from mizuoto.server.config import MIB
from mizuoto.server.errors import too_large

Write = Callable[[NDArray[np.float32]], None]

#: Enough for a lossy encoder's first frame, which then leaves without waiting for the rest of its chunk.
_OPENING_SECONDS = 0.1


class _Pipe:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._pieces.append(data)

    def flush(self) -> None:
        data, self._pieces = b"".join(self._pieces), []
        if data:
            self._send(data)


@contextmanager
def streamed(stream: SpeechStream, format: str, send: Callable[[bytes], None]) -> Iterator[Write]:
    """Nothing is sent before the first samples, and after an error the encoding is not brought to its end."""
    pipe = cast(IO[bytes], _Pipe(send))
    opening = round(_OPENING_SECONDS * stream.sample_rate)
    with AudioWriter(pipe, stream.sample_rate, format=format, origins=[stream.origin]) as writer:

        def write(samples: NDArray[np.float32]) -> None:
            nonlocal opening
            if opening:
                writer.write(samples[:opening])
            writer.write(samples[opening:])
            opening = 0

        yield write


@contextmanager
def finished(stream: SpeechStream, format: str, most_bytes: int, send: Callable[[IO[bytes]], None]) -> Iterator[Write]:
    with tempfile.TemporaryFile() as file:
        with AudioWriter(file, stream.sample_rate, format=format, origins=[stream.origin]) as writer:

            def write(samples: NDArray[np.float32]) -> None:
                writer.write(samples)
                if file.tell() > most_bytes:
                    raise too_large("The audio", f"{most_bytes / MIB:g} MiB for a finished file. Stream it instead")

            yield write
        file.seek(0)
        send(file)
