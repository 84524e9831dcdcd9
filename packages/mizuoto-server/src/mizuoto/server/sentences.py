"""Speech as WebSocket messages: each sentence's audio between its `audio.start` and its `audio.done`."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from mizuoto.core import Progress, SpeechStream
from mizuoto.server import encoding
from mizuoto.server.bodies import SessionBody
from mizuoto.server.config import MIB

Message = dict[str, Any] | bytes

_MOST_FRAME_BYTES = 64 * MIB


class Sentences:
    """The silence before a sentence is sent as its beginning, so the frames, joined, are the whole timeline."""

    def __init__(self, config: SessionBody, utterance: int, send: Callable[[Message], None]) -> None:
        self._format = config.response_format
        self._streams = self._format == "pcm" if config.stream_audio is None else config.stream_audio
        self._utterance = utterance
        self._send = send
        self._encoder = ExitStack()
        self._write: encoding.Write | None = None
        self._silence = self._size = self._count = 0

    def on_progress(self, progress: Progress) -> None:
        """Core says at once when a segment has ended. The next chunk may have to wait for more text."""
        if progress.stage == "speaking":
            self._end()

    def speak(self, stream: SpeechStream) -> int:
        """Returns the number of sentences."""
        with self._encoder:
            for chunk in stream:
                if chunk.segment is None:
                    self._silence += len(chunk.samples)
                else:
                    (self._write or self._begin(stream, chunk.source))(chunk.samples)
            if self._silence:
                self._begin(stream, "")
            self._end()
        return self._count

    def _begin(self, stream: SpeechStream, text: str) -> encoding.Write:
        rate = stream.sample_rate
        about = {"sample_rate": rate} if self._format in ("pcm", "wav", "flac") else {}
        self._tell("audio.start", sentence_text=text, format=self._format, seed=stream.seed, **about)
        self._write = self._encoder.enter_context(
            encoding.streamed(stream, self._format, self._send_audio)
            if self._streams
            else encoding.finished(stream, self._format, _MOST_FRAME_BYTES, lambda file: self._send_audio(file.read()))
        )
        while count := min(self._silence, rate):
            self._write(np.zeros(count, np.float32))
            self._silence -= count
        return self._write

    def _end(self) -> None:
        if self._write:
            self._encoder.close()
            self._tell("audio.done", total_bytes=self._size, error=False)
            self._write, self._size = None, 0
            self._count += 1

    def _send_audio(self, audio: bytes) -> None:
        self._size += len(audio)
        self._send(audio)

    def _tell(self, kind: str, **fields: Any) -> None:
        self._send({"type": kind, "utterance_index": self._utterance, "sentence_index": self._count, **fields})
