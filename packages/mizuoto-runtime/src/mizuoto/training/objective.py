"""What an engine gives the loop."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Sized
from typing import Generic, TypeVar

from torch import Tensor, nn

__all__ = ["Objective"]

_Item = TypeVar("_Item", bound=Sized)


class Objective(nn.Module, ABC, Generic[_Item]):
    """A model, its data and its loss. The loop trains those of its parameters that require a gradient."""

    #: Each example's length in tokens.
    lengths: Sequence[int]

    @abstractmethod
    def draw(self, indices: Sequence[int], seed: int) -> Sequence[_Item]:
        """A batch of these examples, as items whose `len` is their tokens. All that is random comes from `seed`."""

    @abstractmethod
    def forward(self, items: Sequence[_Item]) -> Tensor:
        """These items' share of their batch's loss. However the loop divides a batch, the shares must add up."""

    def blocks(self) -> Iterable[nn.Module]:
        """The modules whose activations may be computed again instead of being kept, in the order that they run."""
        return ()
