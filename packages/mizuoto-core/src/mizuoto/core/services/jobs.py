"""What passes between a request's thread and the thread that runs its engine."""

import queue
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mizuoto.core.audio.pcm import Samples
from mizuoto.core.planning.voicing import Voicing
from mizuoto.core.services.runtime import Resident


@dataclass(eq=False)
class Ticket:
    """One request. Its inbox takes audio, progress, warnings (as text) and errors."""

    #: The caller's own switch.
    cancel: threading.Event | None = None
    closed: bool = False
    inbox: queue.SimpleQueue[object] = field(default_factory=queue.SimpleQueue)

    @property
    def cancelled(self) -> bool:
        return self.closed or (self.cancel is not None and self.cancel.is_set())

    def close(self) -> None:
        self.closed = True
        self.inbox.put(None)  # wakes a reader on another thread


@dataclass(eq=False, kw_only=True)
class Utterance:
    """One segment, on its way through an engine."""

    ticket: Ticket
    number: int
    text: str
    #: For an engine that takes text as it arrives.
    pieces: Iterable[str] | None = None
    seed: int
    voicing: Voicing
    language: str | None
    speed: float
    params: Mapping[str, Any]
    #: Samples passed on so far. A second attempt repeats them, and they are not passed on again.
    sent: int = 0
    done: bool = False


@dataclass(frozen=True)
class Audio:
    number: int
    samples: Samples
    last: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """Segments of one request. With none, the model is only loaded, and the job itself comes back."""

    ticket: Ticket
    resident: Resident
    utterances: tuple[Utterance, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    raw: bool = False
    #: Equal for jobs that may share a batch. None for one that runs alone.
    batch_key: object = None
