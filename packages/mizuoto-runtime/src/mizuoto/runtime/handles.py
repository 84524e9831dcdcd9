"""Weighted modules, and where they live."""

import threading
from collections.abc import Iterable
from itertools import chain
from typing import Generic, TypeVar

import torch
from torch import nn

__all__ = ["ModelHandle", "ModelManager"]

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
        """Bytes of parameters and buffers. A tied tensor counts once."""
        return sum(tensor.nbytes for tensor in chain(self.module.parameters(), self.module.buffers()))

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


class ModelManager:
    """Places handles, and knows what they occupy."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        #: Least recently used first.
        self._handles: dict[ModelHandle[nn.Module], None] = {}

    def place(self, handles: Iterable[ModelHandle[nn.Module]]) -> None:
        """Put each handle on its `load_device`."""
        with self._lock:
            for handle in handles:
                self._handles.pop(handle, None)
                self._handles[handle] = None
                handle.move_to(handle.load_device)

    def forget(self, handles: Iterable[ModelHandle[nn.Module]]) -> None:
        with self._lock:
            for handle in handles:
                self._handles.pop(handle, None)

    def sizes(self, device: torch.device | str) -> dict[str, int]:
        """Bytes on `device` by handle name, least recently used first."""
        sizes: dict[str, int] = {}
        with self._lock:
            for handle in self._handles:
                if handle.device == torch.device(device):
                    sizes[handle.name] = sizes.get(handle.name, 0) + handle.size
        return sizes
