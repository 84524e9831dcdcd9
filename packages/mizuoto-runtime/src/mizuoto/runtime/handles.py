"""A weighted module, and where it lives."""

from itertools import chain
from typing import Generic, TypeVar

import torch
from torch import nn

__all__ = ["ModelHandle"]

_Module = TypeVar("_Module", bound=nn.Module, covariant=True)


class ModelHandle(Generic[_Module]):
    """A module that the model manager may move. It is on `load_device` whenever its engine runs."""

    def __init__(self, module: _Module, *, name: str, load_device: torch.device | str) -> None:
        self.module = module
        self.name = name
        self.load_device = torch.device(load_device)
        #: Where the weights are now. Loading leaves them on the CPU.
        self.device = torch.device("cpu")

    @property
    def size(self) -> int:
        """Bytes of parameters, buffers and any layer's `packed_bytes`. A tied tensor counts once."""
        packed: int = sum(getattr(layer, "packed_bytes", 0) for layer in self.module.modules())
        return packed + sum(tensor.nbytes for tensor in chain(self.module.parameters(), self.module.buffers()))

    def move_to(self, device: torch.device | str) -> None:
        device = torch.device(device)
        if device == self.device:
            return
        try:
            self.module.to(device)
        except BaseException:
            # A move that ran out of memory must not leave half of the weights behind.
            self.module.to(self.device)
            raise
        self.device = device
