"""The worker's side of `parity.environments.Worker`. It imports nothing but the standard library."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any


def serve(functions: Mapping[str, Callable[..., object]]) -> None:
    """Say that the worker is ready, then answer calls until the input ends."""
    known: dict[str, Callable[..., object]] = {"peak_memory": peak_memory, **functions}
    answers = sys.stdout
    print("null", flush=True)
    with redirect_stdout(sys.stderr):
        for line in sys.stdin:
            name, arguments = json.loads(line)
            print(json.dumps(known[name](*arguments)), file=answers, flush=True)


def peak_memory() -> int:
    """The most bytes that this process has had resident, mapped files included. Not on Windows."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage starts from the parent's peak
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class Recorder:
    """Notes the results of some functions, and can time the last call of each again."""

    def __init__(self, wait: Callable[[], object] = lambda: None) -> None:
        """`wait` returns once a device has done its work."""
        self.results: dict[str, list[Any]] = {}
        self._last_calls: dict[str, Callable[[], object]] = {}
        self._wait = wait

    def watch(self, owner: object, attribute: str, label: str) -> None:
        function = getattr(owner, attribute)

        def watched(*args: object, **kwargs: object) -> object:
            self._last_calls[label] = partial(function, *args, **kwargs)
            result = self._last_calls[label]()
            self.results.setdefault(label, []).append(result)
            return result

        setattr(owner, attribute, watched)

    def seconds_to_repeat(self, label: str) -> float:
        self._wait()
        start = time.perf_counter()
        self._last_calls[label]()
        self._wait()
        return time.perf_counter() - start
