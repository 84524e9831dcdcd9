"""The runtime that `runtime = "torch"` in a manifest asks for."""

from collections.abc import Callable, Sequence

import torch

from mizuoto.core import codes
from mizuoto.core.inference import EngineError, LoadedEngine
from mizuoto.runtime.handles import ModelManager

__all__ = ["TorchRuntime"]

#: The CPU's and Metal's allocators raise a plain RuntimeError.
_OUT_OF_MEMORY_WORDS = ("can't allocate memory", "not enough memory", "out of memory")


class TorchRuntime:
    def __init__(self) -> None:
        self.manager = ModelManager()

    def resolve_device(self, requested: str, supported: Sequence[str]) -> str:
        present = [device for kind in supported for device in _devices_of(kind)]
        if requested == "auto" and present:
            return next((device for device in present if device != "cpu"), "cpu")
        for device in (requested, f"{requested}:0", requested.removesuffix(":0")):
            if device in present:
                return device
        raise EngineError(
            f"The device {requested!r} is not available to this engine with torch {torch.__version__}.",
            {"hint": f"Use --device with one of: {', '.join(present)}." if present else "Run: mizuoto doctor"},
            codes.DEVICE_UNAVAILABLE,
        )

    def resolve_dtype(self, requested: str, device: str) -> str:
        if requested != "auto":
            return requested
        if device == "cpu":
            return "float32"
        if device.startswith("cuda"):
            with torch.cuda.device(device):
                if torch.cuda.is_bf16_supported(including_emulation=False):
                    return "bfloat16"
        return "float16"

    def generator(self, device: str, seed: int) -> torch.Generator:
        return torch.Generator(device).manual_seed(seed % 2**64)

    def run(self, loaded: LoadedEngine, memory: int, work: Callable[[], None]) -> None:
        try:
            self.manager.place(loaded.handles)
            work()
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in _OUT_OF_MEMORY_WORDS):
                raise MemoryError(str(error).partition("\n")[0]) from error
            raise

    def release(self, loaded: LoadedEngine) -> None:
        self.manager.forget(loaded.handles)


def _devices_of(kind: str) -> list[str]:
    if kind == "cuda":
        return [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    if kind == "mps":
        return ["mps"] if torch.backends.mps.is_available() else []
    return ["cpu"] if kind == "cpu" else []
