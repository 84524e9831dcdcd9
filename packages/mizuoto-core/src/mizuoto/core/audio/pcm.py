"""Samples: their type, their rate and their 16-bit form."""

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]


def silence(count: int = 0) -> Samples:
    return np.zeros(count, np.float32)


def joined(pieces: list[Samples]) -> Samples:
    return np.concatenate(pieces) if pieces else silence()


def to_pcm16(samples: Samples) -> NDArray[np.int16]:
    """Scaled by 32768, as readers scale back, so that 16-bit audio comes through unchanged."""
    return np.rint(samples * 32768).clip(-32768, 32767).astype("<i2")


class Resampler:
    """Changes the rate of a stream. Where the rates are the same, samples pass untouched."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self._stream = None
        if source_rate != target_rate:
            import soxr

            self._stream = soxr.ResampleStream(source_rate, target_rate, 1, dtype="float32")

    def push(self, samples: Samples, *, last: bool = False) -> Samples:
        if self._stream is None:
            return samples
        resampled: Samples = self._stream.resample_chunk(samples, last=last)
        return resampled.clip(-1, 1)
