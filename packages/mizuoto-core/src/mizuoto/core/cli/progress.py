"""Progress bars on standard error."""

import sys
import threading
import time
from typing import Any, Self

from mizuoto.core.inference.context import Progress

_BYTES = ("downloading", "copying")
#: A step of an engine. It is shown beside the bar of the whole text.
_STEPS = ("generating", "verifying")
_QUIET_SECONDS = 1.0
_TICK_SECONDS = 0.5


class ProgressDisplay:
    """An `on_progress` callback that draws a bar for each stage. Quick work shows none, bar downloads."""

    def __init__(self) -> None:
        self._stage: tuple[str, str] | None = None
        self._bar: Any = None
        self._started = time.monotonic()
        self._on_a_terminal = sys.stderr.isatty()
        self._latest: Progress | None = None
        self._lock = threading.Lock()
        self._ended = threading.Event()

    def __call__(self, progress: Progress) -> None:
        with self._lock:
            self._latest = progress
            self._draw(progress)

    def _tick(self) -> None:
        """Loading and transcribing report once and then take long. The clock beside them shows that work goes on."""
        while not self._ended.wait(_TICK_SECONDS):
            with self._lock:
                if self._latest and not self._ended.is_set():
                    self._draw(self._latest)

    def _draw(self, progress: Progress) -> None:
        is_step = progress.stage in _STEPS
        if is_step and not self._on_a_terminal:
            return
        if is_step and self._bar is not None and self._stage and self._stage[0] not in (*_STEPS, *_BYTES, "loading"):
            steps = f"{progress.done:g}" + (f"/{progress.total:g}" if progress.total else "")
            self._bar.set_postfix_str(f"{progress.stage} {steps}", refresh=False)
            self._bar.update(0)
            return
        if progress.stage in _BYTES:
            self._started = time.monotonic()
            if progress.done == progress.total:  # the next stage may be slow to report
                self._latest = None
        elif time.monotonic() - self._started < self._quiet_seconds():
            self._close_bar()
            return
        if self._stage != (progress.stage, progress.detail):
            self._close_bar()
            if progress.done == progress.total and progress.stage not in _BYTES:
                return
            self._stage, self._bar = (progress.stage, progress.detail), self._open_bar(progress)
        self._bar.total = progress.total
        self._bar.update(progress.done - self._bar.n)

    def __enter__(self) -> Self:
        if self._on_a_terminal:
            threading.Thread(target=self._tick, name="mizuoto:progress", daemon=True).start()
        return self

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._ended.set()
            self._close_bar()

    def _quiet_seconds(self) -> float:
        return _QUIET_SECONDS if self._on_a_terminal else 5 * _QUIET_SECONDS

    def _open_bar(self, progress: Progress) -> Any:
        from tqdm import tqdm

        is_bytes = progress.stage in _BYTES
        share = (
            "{l_bar}{bar}| [{elapsed}, {remaining} left{postfix}]" if progress.total else "{desc} [{elapsed}{postfix}]"
        )
        return tqdm(
            desc=f"{progress.stage.capitalize()} {progress.detail}".strip(),
            total=progress.total,
            initial=progress.done,
            unit="B",
            unit_scale=True,
            bar_format=None if is_bytes else share,
            leave=is_bytes or not self._on_a_terminal,
            miniters=0,
            mininterval=0.1 if self._on_a_terminal else 5.0,  # a log needs fewer lines
            smoothing=0.3 if is_bytes else 0,
            dynamic_ncols=True,
        )

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = self._stage = None
