"""Interleaved timing, so that a machine's drift falls on every contender alike."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from mizuoto.core.inference import usable_cores


def timed(work: Callable[[], object]) -> Callable[[], float]:
    """Turn a piece of work into a measurement of its seconds."""

    def measure() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return measure


def interleaved(contenders: Mapping[str, Callable[[], float]], rounds: int, warm_up: int = 1) -> dict[str, float]:
    """Each contender's median. They take turns, and the order is reversed in every other round."""
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for index in range(warm_up + rounds):
        for name in reversed(list(contenders)) if index % 2 else contenders:
            figure = contenders[name]()
            if index >= warm_up:
                figures[name].append(figure)
    return {name: statistics.median(values) for name, values in figures.items()}


def report(label: str, figure: str, target: str, met: bool) -> bool:
    print(f"{label:<44} {figure:<44} target {target:<14} {'met' if met else 'MISSED'}", flush=True)
    return met


def hardware() -> str:
    name = platform.processor() or platform.machine()
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        names = [line for line in cpuinfo.read_text().splitlines() if line.startswith("model name")]
        name = names[0].partition(":")[2].strip() if names else name
    return f"{name}, {usable_cores()} cores, {platform.system()}, Python {platform.python_version()}"
