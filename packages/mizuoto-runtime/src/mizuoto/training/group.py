"""The processes that train together. They exchange tensors only, and need no file system in common."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed

from mizuoto.core import codes
from mizuoto.core.inference import EngineError
from mizuoto.core.inference.training import Launch

__all__ = ["Group", "joined"]

#: The others wait while one process checks or encodes its data, and while the leader saves.
_PATIENCE = timedelta(hours=6)


@dataclass(frozen=True)
class Group:
    device: torch.device
    launch: Launch

    @property
    def size(self) -> int:
        return self.launch.world_size

    def total(self, tensor: Tensor) -> Tensor:
        """The sum of every process's tensor."""
        if self.size == 1:
            return tensor
        summed = tensor.to(self.device, copy=True)
        distributed.all_reduce(summed)
        return summed.to(tensor.device)

    def follow_leader(self, tensors: Iterable[Tensor]) -> None:
        """Fill each tensor with the leader's."""
        for tensor in tensors if self.size > 1 else ():
            shared = tensor.to(self.device)
            distributed.broadcast(shared, 0)
            tensor.copy_(shared)

    def require_same(self, digest: bytes, what: str) -> None:
        own = torch.tensor(list(digest))
        differs = torch.tensor(int(not torch.equal(self.total(own), own * self.size)))
        if self.total(differs):
            hint = "Give every machine the same command and the same data."
            raise EngineError(f"The processes of this run have different {what}.", {"hint": hint}, codes.INVALID_INPUT)


@contextmanager
def joined(launch: Launch, device: str) -> Iterator[Group]:
    """Meet the other processes, if there are any. Each then takes the GPU of its local rank."""
    place = torch.device(device)
    if launch.world_size == 1:
        yield Group(place, launch)
        return
    if place.type == "cuda":
        if launch.local_rank >= torch.cuda.device_count():
            message = f"This machine has {torch.cuda.device_count()} GPUs, and more processes than that were started."
            raise EngineError(message, {"hint": "Give torchrun: --nproc-per-node gpu"}, codes.DEVICE_UNAVAILABLE)
        place = torch.device("cuda", launch.local_rank)
        torch.cuda.set_device(place)
    ours = not distributed.is_initialized()
    if ours:
        backend = "nccl" if place.type == "cuda" and distributed.is_nccl_available() else "gloo"
        distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield Group(place, launch)
    finally:
        if ours:
            distributed.destroy_process_group()
