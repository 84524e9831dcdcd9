"""The structure of an attention mask."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class MaskInfo:
    """Which keys a query may see. All that is set applies at once.

    With fewer queries than keys, as after a cache, the queries are the last positions.
    """

    #: No later key.
    causal: bool = False
    #: Only keys fewer than this many positions away, so a window of 1 is the query's own position.
    window: int | None = None
    #: The lengths of sequences that lie end to end in a row. Each sees only itself.
    packed: tuple[int, ...] | None = None
    #: `packed` as data, so that one graph serves many packings: 0 and then each sequence's end, on the device.
    #: The last is the row's length. Sequences may be empty.
    offsets: Tensor | None = None
    #: A bound on the length of any sequence in `offsets`.
    longest: int | None = None
    #: Each row's number of real keys. The rest is padding, on the side that `padding` names.
    lengths: tuple[int, ...] | None = None
    padding: Literal["left", "right"] = "right"

    def __post_init__(self) -> None:
        if self.packed is not None and self.offsets is not None:
            raise ValueError("Give a packing as `packed` or as `offsets`, not as both.")
        if self.window is not None and self.window < 1:
            raise ValueError(f"The window is {self.window}, and must be 1 or more.")

    @property
    def is_packed(self) -> bool:
        return self.packed is not None or self.offsets is not None

    def boundaries(self, keys: int, device: torch.device) -> Tensor:
        """The packing as int32 `offsets`, however it was given. Without one, the row is one sequence."""
        if self.offsets is not None:
            return self.offsets.int()
        return _on_device((0, *accumulate(self.packed or (keys,))), device)

    def dense(self, queries: int, keys: int, device: torch.device) -> Tensor:
        """The boolean mask, (rows or 1, 1, queries, keys): true where a query may look."""
        key = torch.arange(keys, device=device)
        query = torch.arange(keys - queries, keys, device=device)[:, None]
        allowed = torch.ones(1, 1, queries, keys, dtype=torch.bool, device=device)
        if self.causal:
            allowed &= key <= query
        if self.window is not None:
            allowed &= (key > query - self.window) & (key < query + self.window)
        if self.is_packed:
            ends = self.boundaries(keys, device)
            allowed &= (query >= ends).sum(1, keepdim=True) == (key[:, None] >= ends).sum(1)
        if self.lengths is not None:
            lengths = _on_device(self.lengths, device).view(-1, 1, 1, 1)
            allowed = allowed & (key < lengths if self.padding == "right" else key >= keys - lengths)
        return allowed


def _on_device(values: tuple[int, ...], device: torch.device) -> Tensor:
    """Filled in place, since `torch.tensor` copies from the host, which waits and which a graph cannot hold."""
    return torch.cat([torch.full((1,), value, dtype=torch.int32, device=device) for value in values])
