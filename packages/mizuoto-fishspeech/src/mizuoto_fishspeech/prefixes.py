"""The voices that the model has read lately. On a CPU, reading one takes longer than its clip lasts."""

from dataclasses import dataclass

import torch
from torch import Tensor

#: For all voices together: some eight of ten seconds each, at the published size in bfloat16.
MOST_BYTES = 320 << 20


@dataclass(frozen=True, eq=False)
class Prefix:
    """The start of a prompt and the cache's slots for it, both on the CPU."""

    columns: Tensor
    slots: Tensor


class Prefixes:
    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        #: Least recently used first.
        self._kept: list[Prefix] = []

    def find(self, columns: Tensor) -> Prefix | None:
        for prefix in self._kept:
            if torch.equal(prefix.columns, columns):
                self._kept.remove(prefix)
                self._kept.append(prefix)
                return prefix
        return None

    def add(self, columns: Tensor, slots: Tensor) -> None:
        if slots.nbytes > self._most_bytes:
            return
        while sum(prefix.slots.nbytes for prefix in self._kept) + slots.nbytes > self._most_bytes:
            del self._kept[0]
        self._kept.append(Prefix(columns, slots.to("cpu", copy=True)))
