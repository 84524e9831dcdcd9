"""Attention, given to the first backend that can take the call."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from mizuoto.runtime.accel import backends, varlen
from mizuoto.runtime.accel.calls import Call, Reference, sdpa
from mizuoto.runtime.accel.masks import MaskInfo

#: Tried in order. One that cannot take a call returns None.
BACKENDS: dict[str, Callable[[Call], Tensor | None]] = {
    "native": backends.native,
    "unmasked": backends.unmasked,
    "flash_attn": varlen.Varlen(varlen.flash_attn),
    "torch_flash": varlen.Varlen(varlen.torch_flash),
    "packed": backends.packed,
    "gathered": backends.gathered,
    "windowed": backends.windowed,
    "one_grouped_query": backends.one_grouped_query,
    "dense": backends.dense,
}


@dataclass(frozen=True)
class Site:
    """One place in a model that computes attention, named `<engine>.<part>`."""

    name: str
    #: What every other backend must agree with.
    reference: Reference = sdpa
    #: False where the output depends on the reference's own rounding.
    swappable: bool = True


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
    for backend in BACKENDS.values() if site.swappable else ():
        output = backend(call)
        if output is not None:
            return output
    return call.run(site.reference)
