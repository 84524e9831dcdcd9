"""Signal processing that models were trained with, and so must be reproduced closely."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from mizuoto.nn.conv import in_few_lengths

__all__ = ["resample"]

_ZERO_CROSSINGS = 6
_ROLLOFF = 0.99
#: Rates with no large common divisor need thousands of long filters. At most this many taps are held at once.
_MAX_TAPS = 1 << 22


def resample(wave: Tensor, source_rate: int, target_rate: int) -> Tensor:
    """Resample the last axis with a Hann-windowed sinc, as torchaudio does by default. The length is rounded up."""
    if source_rate == target_rate:
        return wave
    divisor = math.gcd(source_rate, target_rate)
    down, up = source_rate // divisor, target_rate // divisor
    cutoff = min(down, up) * _ROLLOFF
    reach = math.ceil(_ZERO_CROSSINGS * down / cutoff)
    padded = functional.pad(wave.reshape(math.prod(wave.shape[:-1]), 1, wave.shape[-1]), (reach, reach + down))
    padded = in_few_lengths(padded, 1 << 15)
    # Every `down` inputs give `up` outputs, each of those phases through a filter of its own.
    taps = torch.arange(-reach, reach + down, dtype=wave.dtype, device=wave.device) / down
    phases = torch.arange(up, dtype=wave.dtype, device=wave.device) / up
    group = max(1, _MAX_TAPS // (down + 2 * reach))
    outputs = []
    for first in range(0, up, group):
        last = min(first + group, up)
        # Outside these taps the group's filters are zero.
        start, stop = first * down // up, min(len(taps), -(-last * down // up) + 2 * reach)
        filters = _windowed_sinc((taps[start:stop] - phases[first:last, None]) * cutoff, cutoff / down)
        covered = padded[..., start : padded.shape[-1] - (len(taps) - stop)]
        outputs.append(functional.conv1d(covered, filters[:, None], stride=down))
    length = -(-wave.shape[-1] * up // down)
    return torch.cat(outputs, dim=1).transpose(1, 2).flatten(1)[:, :length].reshape(*wave.shape[:-1], length)


def _windowed_sinc(offsets: Tensor, gain: float) -> Tensor:
    angles = offsets.clamp(-_ZERO_CROSSINGS, _ZERO_CROSSINGS) * math.pi
    window = torch.cos(angles / _ZERO_CROSSINGS / 2) ** 2
    return torch.where(angles == 0, 1.0, angles.sin() / angles) * (window * gain)
