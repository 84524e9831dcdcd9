"""Caches of keys and values for `mizuoto.nn.transformer`."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mizuoto.nn.transformer import Cache, TransformerConfig

__all__ = ["StaticCache", "WindowCache", "bucket"]

_SMALLEST_BUCKET = 128


def bucket(length: int) -> int:
    """The least of 128, 192, 256, 384, 512... that holds `length`: few sizes, none over half as large again."""
    power = max(_SMALLEST_BUCKET, 1 << (length - 1).bit_length())
    between = power // 4 * 3
    return between if power > _SMALLEST_BUCKET and length <= between else power


@dataclass(frozen=True)
class _Slots:
    keys: Tensor
    values: Tensor
    positions: Tensor

    def update(self, k: Tensor, v: Tensor, /) -> tuple[Tensor, Tensor]:
        return self.keys.index_copy_(2, self.positions, k), self.values.index_copy_(2, self.positions, v)


class StaticCache:
    """All layers' slots for one row. Positions are tensors, so a step's shapes depend on the capacity alone."""

    def __init__(self, config: TransformerConfig, capacity: int, dtype: torch.dtype, device: torch.device) -> None:
        #: (layers, keys and values, 1, kv_heads, capacity, head_dim). Zeros, since a masked NaN would still spread.
        self.slots = torch.zeros(
            config.layers, 2, 1, config.kv_heads, capacity, config.head_dim, dtype=dtype, device=device
        )

    @staticmethod
    def nbytes(config: TransformerConfig, capacity: int, dtype: torch.dtype) -> int:
        return config.layers * 2 * config.kv_heads * capacity * config.head_dim * dtype.itemsize

    @property
    def capacity(self) -> int:
        return self.slots.shape[-2]

    def reserve(self, length: int) -> None:
        """Grow, if need be, to the bucket that holds `length` positions. Growing moves the slots in memory."""
        if length > self.capacity:
            self.slots = functional.pad(self.slots, (0, 0, 0, bucket(length) - self.capacity))

    def writing(self, positions: Tensor) -> list[Cache]:
        """Each layer's cache for a call that fills these positions."""
        return [_Slots(keys, values, positions) for keys, values in self.slots]

    def mask(self, positions: Tensor) -> Tensor:
        """What each of these positions may see: itself and those before it. Later slots may hold anything finite."""
        return (torch.arange(self.capacity, device=positions.device) <= positions[:, None])[None, None]


class WindowCache:
    """One layer's cache for `MaskInfo(causal=True, window=window)`. It keeps only what can still be seen."""

    def __init__(self, window: int) -> None:
        self._kept = window - 1
        self._past: tuple[Tensor, Tensor] | None = None

    def update(self, k: Tensor, v: Tensor, /) -> tuple[Tensor, Tensor]:
        if self._past is not None:
            k, v = torch.cat((self._past[0], k), dim=2), torch.cat((self._past[1], v), dim=2)
        first = max(0, k.shape[2] - self._kept)
        self._past = k[:, :, first:], v[:, :, first:]
        return k, v
