"""Audio as it is made."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Self

from mizuoto.core.audio.origins import Origin
from mizuoto.core.audio.takes import Take
from mizuoto.core.planning.plan import Plan
from mizuoto.core.results import Chunk, Segment
from mizuoto.core.services.jobs import Ticket
from mizuoto.core.services.performance import Performance


class SpeechStream:
    """An iterator of chunks. Work begins at the first read, and stops when the stream is closed or dropped.

    `segments`, `warnings` and `takes` fill as it is read.
    """

    def __init__(self, plan: Plan, ticket: Ticket, begin: Callable[[], Performance]) -> None:
        self.plan = plan
        self._ticket = ticket
        self._begin = begin
        self._performance: Performance | None = None
        self._chunks: Iterator[Chunk] | None = None
        self._is_over = False

    @property
    def seed(self) -> int:
        return self.plan.seed

    @property
    def sample_rate(self) -> int:
        return self.plan.sample_rate

    @property
    def origin(self) -> Origin:
        return self.plan.origin

    @property
    def notices(self) -> tuple[str, ...]:
        return self.plan.notices

    @property
    def segments(self) -> tuple[Segment, ...]:
        """Those that are finished."""
        return tuple(self._performance.segments) if self._performance else ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._performance.dispatch.warnings) if self._performance else self.plan.warnings

    @property
    def takes(self) -> tuple[Take, ...]:
        return self._performance.dispatch.carrier.takes if self._performance else ()

    @property
    def device(self) -> str:
        """May be "auto" until the first read, as may `dtype`."""
        return (
            self._performance.dispatch.resident.spec.device
            if self._performance
            else self.plan._checked.placement.device
        )

    @property
    def dtype(self) -> str:
        return (
            self._performance.dispatch.resident.spec.dtype if self._performance else self.plan._checked.placement.dtype
        )

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        if self._is_over:
            raise StopIteration
        try:
            if self._chunks is None:
                self._chunks = self._begun().chunks()
            return next(self._chunks)
        except BaseException:
            self.close()
            raise

    def _begun(self) -> Performance:
        if self._performance is None:
            self._performance = self._begin()
        return self._performance

    def close(self) -> None:
        """Safe from any thread. A read that is waiting then fails with the code `cancelled`."""
        self._is_over = True
        self._ticket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()
