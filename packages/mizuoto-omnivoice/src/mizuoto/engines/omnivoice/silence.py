"""Shortening silences, to the sample as upstream does with pydub: in 16 bits, and in whole milliseconds."""

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

_STEP_MS = 10
#: -50 dBFS is 103.6, and pydub truncates an rms to an integer.
_QUIETEST_SOUND = 104


class _Clip:
    def __init__(self, pcm: NDArray[np.int16], rate: int) -> None:
        self.rate = rate
        self.ms = round(1000 * (len(pcm) / rate))
        self.pcm = pcm

    def _index(self, ms: NDArray[np.int64] | int) -> NDArray[np.int64]:
        return np.asarray(np.minimum(ms, self.ms) * (self.rate / 1000)).astype(np.int64)

    def _in_whole_ms(self) -> NDArray[np.int16]:
        length = int(self._index(self.ms))
        return np.pad(self.pcm[:length], (0, max(0, length - len(self.pcm))))

    def spans(self, spans: list[tuple[int, int]]) -> "_Clip":
        """These spans of milliseconds, end to end."""
        pcm = self._in_whole_ms()
        parts = [pcm[int(self._index(max(start, 0))) : int(self._index(end))] for start, end in spans]
        return _Clip(np.concatenate([pcm[:0], *parts]), self.rate)

    def silent(self, starts: NDArray[np.int64], window_ms: int) -> NDArray[np.bool_]:
        energy = np.concatenate([[0], np.cumsum(self._in_whole_ms().astype(np.int64) ** 2)])
        first, last = self._index(starts), self._index(starts + window_ms)
        return np.asarray(energy[last] - energy[first] < _QUIETEST_SOUND**2 * np.maximum(last - first, 1))

    def reversed(self) -> "_Clip":
        return _Clip(self.pcm[::-1], self.rate)


def shorten_silences(samples: Samples, rate: int, *, pause_ms: int, lead_ms: int, tail_ms: int) -> Samples:
    """Cut pauses down to twice `pause_ms`, and the silence at the two ends to `lead_ms` and `tail_ms`."""
    clip = _Clip(np.clip(samples * 32768.0, -32768, 32767).astype(np.int16), rate)
    kept: list[tuple[int, int]] = []
    for start, end in _sounds(clip, pause_ms):
        if kept and start - pause_ms < kept[-1][1]:
            kept[-1] = kept[-1][0], end + pause_ms
        else:
            kept.append((start - pause_ms, end + pause_ms))
    clip = _trim_start(_trim_start(clip.spans(kept), lead_ms).reversed(), tail_ms).reversed()
    return clip.pcm.astype(np.float32) / np.float32(32768)


def _sounds(clip: _Clip, pause_ms: int) -> list[tuple[int, int]]:
    """The spans between silences of at least `pause_ms`."""
    last = clip.ms - pause_ms
    starts = np.append(np.arange(0, last, _STEP_MS), last) if last >= 0 else np.arange(0)
    sounds, silent_until = [], 0
    for start in starts[clip.silent(starts, pause_ms)].tolist():
        if start > silent_until:
            sounds.append((silent_until, start))
        silent_until = start + pause_ms
    if silent_until < clip.ms:
        sounds.append((silent_until, clip.ms))
    return sounds


def _trim_start(clip: _Clip, keep_ms: int) -> _Clip:
    starts = np.arange(0, clip.ms, _STEP_MS)
    sounding = starts[~clip.silent(starts, _STEP_MS)]
    first_sound = int(sounding[0]) if len(sounding) else clip.ms
    return clip.spans([(first_sound - keep_ms, clip.ms)])
