"""A call for attention, as backends see it."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from mizuoto.runtime.accel.masks import MaskInfo


class Reference(Protocol):
    """Attention as an upstream computes it. `k` and `v` may have fewer heads than `q`."""

    def __call__(
        self, q: Tensor, k: Tensor, v: Tensor, /, *, mask: Tensor | None, causal: bool, scale: float | None
    ) -> Tensor: ...


def sdpa(q: Tensor, k: Tensor, v: Tensor, /, *, mask: Tensor | None, causal: bool, scale: float | None) -> Tensor:
    group = q.shape[1] // k.shape[1]
    if group > 1 and not q.is_cpu:
        # With a mask or in float32, a GPU's fused kernels take no groups, and SDPA would hold every score at once.
        k, v, group = k.repeat_interleave(group, dim=1), v.repeat_interleave(group, dim=1), 1
    return functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=group > 1)


@dataclass(frozen=True)
class Call:
    q: Tensor
    k: Tensor
    v: Tensor
    mask: Tensor | None
    causal: bool
    scale: float | None
    info: MaskInfo | None

    @property
    def is_square(self) -> bool:
        """Only then does SDPA's `causal`, which counts from the first key, agree with `MaskInfo`'s."""
        return self.q.shape[2] == self.k.shape[2]

    def run(self, kernel: Reference) -> Tensor:
        """Give the call to a kernel that knows only dense masks."""
        mask, causal = self.mask, self.causal
        if mask is None and self.info is not None:
            mask = self.info.dense(self.q.shape[2], self.k.shape[2], self.q.device)
        if causal and mask is not None:  # SDPA takes a mask or the flag, not both
            earlier = mask.new_ones(self.q.shape[2], self.k.shape[2], dtype=torch.bool).tril()
            mask, causal = mask.masked_fill(~earlier, float("-inf") if mask.is_floating_point() else False), False
        return kernel(self.q, self.k, self.v, mask=mask, causal=causal, scale=self.scale)
