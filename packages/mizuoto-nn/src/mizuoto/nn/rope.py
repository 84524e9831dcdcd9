"""Rotary position embedding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import torch
from torch import Tensor

__all__ = ["Rope"]

Pairing = Literal["halves", "adjacent"]


@dataclass(frozen=True)
class Rope:
    """The turn of each position. `cos` and `sin` are (time, head_dim / 2), with rows in front if they differ.

    The product is taken in the wider of the table's type and the input's.
    """

    cos: Tensor
    sin: Tensor
    #: Which channels turn together: i with i + head_dim / 2, or 2i with 2i + 1.
    pairing: Pairing = "halves"

    @classmethod
    def at(cls, positions: Tensor, head_dim: int, theta: float, pairing: Pairing = "halves") -> Self:
        """The float32 table for these positions."""
        exponents = torch.arange(0, head_dim, 2, dtype=torch.float32, device=positions.device) / head_dim
        angles = positions.float()[..., None] * (1.0 / theta**exponents)
        return cls(angles.cos(), angles.sin(), pairing)

    def to(self, dtype: torch.dtype) -> Self:
        return type(self)(self.cos.to(dtype), self.sin.to(dtype), self.pairing)

    @property
    def _pair_axis(self) -> int:
        return -2 if self.pairing == "halves" else -1

    @cached_property
    def _full_width(self) -> tuple[Tensor, Tensor]:
        """One factor for each channel and one for its partner, with an axis for the heads."""
        own = torch.stack((self.cos, self.cos), self._pair_axis)
        partner = torch.stack((-self.sin, self.sin), self._pair_axis)
        return own.flatten(-2).unsqueeze(-2), partner.flatten(-2).unsqueeze(-2)

    def __call__(self, x: Tensor) -> Tensor:
        """Turn (rows, time, heads, head_dim)."""
        own, partner = self._full_width
        if self.pairing == "halves" and x.is_cpu and x.dtype == own.dtype == torch.float32:
            # Half the passes over memory. It rounds once less, which would show in a narrower type.
            half = x.shape[-1] // 2
            turned: Tensor = x * own
            turned[..., :half].addcmul_(x[..., half:], partner[..., :half])
            turned[..., half:].addcmul_(x[..., :half], partner[..., half:])
            return turned
        pairs = x.unflatten(-1, (2, -1) if self.pairing == "halves" else (-1, 2))
        swapped: Tensor = pairs.flip(self._pair_axis).flatten(-2).to(torch.promote_types(x.dtype, partner.dtype))
        return swapped.mul_(partner).add_(x * own).to(x.dtype)
