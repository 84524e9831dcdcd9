"""Attention, given to the first backend that can take the call."""

from collections.abc import Callable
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
    grouped = q.shape[1] != k.shape[1]
    return functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=grouped)


@dataclass(frozen=True)
class Site:
    """One place in a model that computes attention, named `<engine>.<part>`."""

    name: str
    #: What every other backend must agree with.
    reference: Reference = sdpa
    #: False where the output depends on the reference's own rounding.
    swappable: bool = True


@dataclass(frozen=True)
class Call:
    q: Tensor
    k: Tensor
    v: Tensor
    mask: Tensor | None
    causal: bool
    scale: float | None
    info: MaskInfo | None

    def run(self, kernel: Reference) -> Tensor:
        """Give the call to a kernel that knows only dense masks."""
        mask, causal = self.mask, self.causal
        if mask is None and self.info is not None:
            mask = self.info.dense(self.q.shape[2], self.k.shape[2], self.q.device)
            if causal:  # SDPA takes a mask or the flag, not both
                mask, causal = mask.tril(), False
        return kernel(self.q, self.k, self.v, mask=mask, causal=causal, scale=self.scale)


def _packed(call: Call) -> Tensor | None:
    """Each packed sequence alone, which needs no mask and skips the pairs that a mask would throw away."""
    info = call.info
    if info is None or info.packed is None or info.window is not None or info.lengths is not None:
        return None
    if not sum(info.packed) == call.q.shape[2] == call.k.shape[2]:
        return None
    sequences = zip(*(tensor.split(list(info.packed), dim=2) for tensor in (call.q, call.k, call.v)), strict=True)
    outputs = [sdpa(q, k, v, mask=None, causal=call.causal or info.causal, scale=call.scale) for q, k, v in sequences]
    # Joined with time before heads, which is how the kernel lays them out and how callers want them.
    return torch.cat([output.transpose(1, 2) for output in outputs], dim=1).transpose(1, 2)


def _one_grouped_query(call: Call) -> Tensor | None:
    """A group's heads as the queries of one head. The CPU's kernel then reads each key once, and not once a head."""
    rows, heads, queries, width = call.q.shape
    mask_has_heads = call.mask is not None and call.mask.ndim > 2 and call.mask.shape[-3] > 1
    if queries != 1 or heads == call.k.shape[1] or not call.q.is_cpu or call.causal or mask_has_heads:
        return None

    def folded(q: Tensor, k: Tensor, v: Tensor, /, *, mask: Tensor | None, causal: bool, scale: float | None) -> Tensor:
        groups = q.reshape(rows, k.shape[1], -1, width)
        return sdpa(groups, k, v, mask=mask, causal=causal, scale=scale).reshape(rows, heads, 1, -1)

    return call.run(folded)


def _dense(call: Call) -> Tensor | None:
    return call.run(sdpa)


#: Tried in order. One that cannot take a call returns None.
BACKENDS: tuple[Callable[[Call], Tensor | None], ...] = (_packed, _one_grouped_query, _dense)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    site: Site,
    mask: Tensor | None = None,
    causal: bool = False,
    scale: float | None = None,
    mask_info: MaskInfo | None = None,
) -> Tensor:
    """Attention over (rows, heads, time, width). `k` and `v` may have fewer heads, each serving a group of queries.

    `mask`, `causal` and `scale` mean what they do to SDPA. `mask_info` describes the whole of `mask`, which may then
    be left out: it is built only for a backend that needs it.
    """
    call = Call(q, k, v, mask, causal, scale, mask_info)
    for backend in BACKENDS if site.swappable else ():
        output = backend(call)
        if output is not None:
            return output
    return call.run(site.reference)
