"""Recording a step as a CUDA graph."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import torch
from torch import Tensor

_Result = TypeVar("_Result")


class Recorder(Protocol):
    """What `StepGraphs` needs of a device."""

    device_type: str

    def record(
        self, work: Callable[[], _Result], device: torch.device, given: Sequence[Tensor]
    ) -> tuple[Callable[[], None], _Result]:
        """A function that repeats `work`'s operations on the same memory, and the tensors that it fills.

        `given` are the tensors that `work` is said to use, beside weights.
        """


class CudaRecorder:
    """Its graphs share one pool of memory, which is safe since they run in turn and their outputs are copied out."""

    device_type = "cuda"

    def __init__(self) -> None:
        self._stream: torch.cuda.Stream | None = None
        #: A pool lasts only as long as a graph that uses it.
        self._latest: torch.cuda.CUDAGraph | None = None

    def record(
        self, work: Callable[[], _Result], device: torch.device, given: Sequence[Tensor]
    ) -> tuple[Callable[[], None], _Result]:
        with torch.cuda.device(device):
            stream = self._stream = self._stream or torch.cuda.Stream()
            graph = torch.cuda.CUDAGraph()
            pool = None if self._latest is None else self._latest.pool()
            stream.wait_stream(torch.cuda.current_stream())
            try:
                with torch.cuda.stream(stream):
                    work()  # libraries set up a stream's workspace at its first use, which a capture forbids
                    stream.synchronize()
                    # Other threads may use the device meanwhile.
                    graph.capture_begin(pool=pool, capture_error_mode="thread_local")
                    try:
                        result = work()
                    finally:
                        graph.capture_end()
            finally:
                torch.cuda.current_stream().wait_stream(stream)
        self._latest = graph
        return graph.replay, result
