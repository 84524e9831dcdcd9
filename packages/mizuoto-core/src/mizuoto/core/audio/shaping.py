"""What is done to a segment before it is joined to the next: its level, its edges and its rate."""

import numpy as np

from mizuoto.core.audio.pcm import Resampler, Samples, silence

_TARGET_RMS = 0.1  # -20 dBFS
_MOST_GAIN = 30.0
_KNEE = 0.9
_FADE_SECONDS = 0.005
_FRAME_SECONDS = 0.02


def level_gain(samples: Samples, rate: int) -> float:
    """The gain that brings speech to the target. Frames 30 dB below the loudest are pauses, and do not count."""
    size = max(1, min(len(samples), round(rate * _FRAME_SECONDS)))
    power = np.square(samples[: len(samples) // size * size]).reshape(-1, size).mean(axis=1)
    if not power.any():
        return 1.0
    rms = float(np.sqrt(power[power >= power.max() / 1000].mean()))
    return min(_TARGET_RMS / max(rms, 1e-9), _MOST_GAIN)


def limited(samples: Samples) -> Samples:
    """Bend what is above the knee towards full scale. It has no memory, so chunking changes nothing."""
    over = np.abs(samples) > _KNEE
    if over.any():
        peaks = samples[over]
        samples[over] = np.sign(peaks) * (_KNEE + (1 - _KNEE) * np.tanh((np.abs(peaks) - _KNEE) / (1 - _KNEE)))
    return samples


class Shaper:
    """Shapes one segment as it arrives. With `gain` None, the first chunk is measured for it."""

    def __init__(self, source_rate: int, target_rate: int, gain: float | None) -> None:
        self._source_rate = source_rate
        self._gain = gain
        self._resampler = Resampler(source_rate, target_rate)
        size = max(1, round(target_rate * _FADE_SECONDS))
        self._ramp = np.square(np.sin(np.arange(size, dtype=np.float32) * np.float32(np.pi / 2 / size)))
        self._position = 0
        #: The end is faded, and any chunk may turn out to be the last.
        self._held = silence()

    def push(self, samples: Samples, *, last: bool = False) -> Samples:
        if self._gain is None and len(samples):
            self._gain = level_gain(samples, self._source_rate)
        samples = self._resampler.push(limited(samples * np.float32(self._gain or 1.0)), last=last)
        rising = self._ramp[self._position : self._position + len(samples)]
        samples[: len(rising)] *= rising
        self._position += len(samples)
        samples = np.concatenate([self._held, samples])
        cut = max(0, len(samples) - len(self._ramp))
        if last:
            samples[cut:] *= self._ramp[: len(samples) - cut][::-1]
            return samples
        self._held = samples[cut:].copy()
        return samples[:cut]
