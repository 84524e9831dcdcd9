"""The runtime of engines that need no torch."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mizuoto.core.inference.context import numpy_generator
from mizuoto.core.inference.engine import LoadedEngine


class PlainRuntime:
    """Places nothing, and draws from numpy."""

    def resolve_device(self, requested: str, supported: Sequence[str]) -> str:
        if requested != "auto":
            return requested
        return "cpu" if "cpu" in supported else supported[0]

    def resolve_dtype(self, requested: str, device: str) -> str:
        return "float32" if requested == "auto" else requested

    def generator(self, device: str, seed: int) -> Any:
        return numpy_generator(device, seed)

    def run(self, loaded: LoadedEngine, memory: int, work: Callable[[], None]) -> None:
        work()

    def release(self, loaded: LoadedEngine) -> None:
        pass


def usable_cores() -> int:
    """The cores that this process may use: its affinity, capped by its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names).split())
        except (OSError, ValueError):  # no such cgroup version, or a quota of "max"
            continue
        if quota > 0:
            return max(1, min(cores, -(-quota // period)))
    return cores
