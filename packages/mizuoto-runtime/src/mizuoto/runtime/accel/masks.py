"""The structure of an attention mask."""

from dataclasses import dataclass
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
    #: Each row's number of real keys. The rest is padding, on the side that `padding` names.
    lengths: tuple[int, ...] | None = None
    padding: Literal["left", "right"] = "right"

    def dense(self, queries: int, keys: int, device: torch.device) -> Tensor:
        """The boolean mask, (rows or 1, 1, queries, keys): true where a query may look."""
        key = torch.arange(keys, device=device)
        query = key[keys - queries :, None]
        allowed = torch.ones(1, 1, queries, keys, dtype=torch.bool, device=device)
        if self.causal:
            allowed &= key <= query
        if self.window is not None:
            allowed &= (query - key).abs() < self.window
        if self.packed is not None:
            sequence = torch.bucketize(key, torch.tensor(self.packed, device=device).cumsum(0), right=True)
            allowed &= sequence[query] == sequence
        if self.lengths is not None:
            lengths = torch.tensor(self.lengths, device=device).view(-1, 1, 1, 1)
            allowed = allowed & (key < lengths if self.padding == "right" else key >= keys - lengths)
        return allowed
