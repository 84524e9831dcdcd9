"""One request's dealings with the scheduler: segments go out a few at a time, and their audio comes back."""

import queue
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from mizuoto.core import storage
from mizuoto.core.audio.pcm import Samples
from mizuoto.core.inference import Progress
from mizuoto.core.models.store import OnProgress
from mizuoto.core.planning.plan import Plan
from mizuoto.core.services.arriving import Arrival, EndOfText, Feeder
from mizuoto.core.services.carrying import Carrier
from mizuoto.core.services.failures import cancelled
from mizuoto.core.services.jobs import Audio, Job, Ticket, Utterance
from mizuoto.core.services.runtime import Resident
from mizuoto.core.services.scheduler import Scheduler, batch_size

#: One job runs while the last is being read. No more, so a reader that stops costs nothing and holds nobody up.
_JOBS_AHEAD = 2
_PER_ROW = ("speed", "duration")


@dataclass(eq=False)
class Part:
    """A segment that has been sent to the engine."""

    number: int
    arrival: Arrival
    #: Its audio becomes the voice of those after it.
    is_carried: bool
    ends_job: bool = False
    audio: deque[Audio] = field(default_factory=deque)


def receive(ticket: Ticket) -> object:
    """The next event, or None. Errors are raised."""
    try:
        # Short, since the caller's switch wakes nobody, and Windows holds Ctrl-C back during a wait.
        event = ticket.inbox.get(timeout=0.05)
    except queue.Empty:
        event = None
    if ticket.cancelled:
        raise cancelled()
    if isinstance(event, BaseException):
        raise event
    return event


@dataclass(eq=False, kw_only=True)
class Dispatch:
    plan: Plan
    ticket: Ticket
    resident: Resident
    scheduler: Scheduler
    carrier: Carrier
    feeder: Feeder | None
    on_progress: OnProgress
    warnings: list[str]

    def __post_init__(self) -> None:
        self.silence_after = self.plan.silence_after
        self._has_ended = self.feeder is None
        self._waiting = deque(Arrival(segment) for segment in self.plan.segments)
        self._sent: dict[int, Part] = {}
        self._count = 0
        self._shares_batches = True

    def start(self) -> None:
        """Send the first jobs now. Later ones run alone, since their batch mates would depend on timing."""
        self._send()
        self._shares_batches = False

    def parts(self) -> Iterator[Part]:
        """Each segment in turn. Read its audio before asking for the next."""
        if self.feeder:
            self.feeder.start(self.ticket)
        while self._waiting or self._sent or not self._has_ended:
            self._send()
            if not self._sent:
                self._take_event()
                continue
            part = next(iter(self._sent.values()))
            yield part
            del self._sent[part.number]
            if self.feeder:
                self.feeder.segment_spoken()

    def audio(self, part: Part) -> Iterator[tuple[Samples, bool]]:
        """The part's samples as they come, and whether they are its last."""
        while True:
            while not part.audio:
                self._take_event()
                self._send()
            if self.ticket.cancelled:
                raise cancelled()
            audio = part.audio.popleft()
            yield audio.samples, audio.last
            if audio.last:
                return

    def again(self, part: Part, attempt: int) -> None:
        """Have the part spoken once more, from another seed."""
        self._submit([part], attempt)

    def _take_event(self) -> None:
        match event := receive(self.ticket):
            case Audio():
                self._sent[event.number].audio.append(event)
            case Arrival():
                self._waiting.append(event)
            case EndOfText():
                self._has_ended, self.silence_after = True, event.silence_after
            case Progress():
                self.on_progress(event)
            case str() if event not in self.warnings:
                self.warnings.append(event)

    def _send(self) -> None:
        while self._waiting and sum(part.ends_job for part in self._sent.values()) < _JOBS_AHEAD:
            if any(part.is_carried for part in self._sent.values()):
                return
            # The first segment goes alone, since a listener is waiting for it.
            size = batch_size(self.resident.model) if self._count and not self._waiting[0].live else 1
            parts: list[Part] = []
            while self._waiting and len(parts) < size and not (parts and parts[-1].is_carried):
                arrival = self._waiting.popleft()
                parts.append(Part(self._count, arrival, self.carrier.wants(arrival.segment.text)))
                self._count += 1
            parts[-1].ends_job = True
            self._sent |= {part.number: part for part in parts}
            self._submit(parts)

    def _submit(self, parts: list[Part], attempt: int = 0) -> None:
        plan = self.plan
        shared = {name: value for name, value in plan.params.items() if name not in _PER_ROW}
        job = Job(
            ticket=self.ticket,
            resident=self.resident,
            utterances=tuple(self._utterance(part, attempt) for part in parts),
            options=plan._checked.options,
            raw=plan.raw,
            batch_key=shared if self._shares_batches and not (plan.raw or parts[0].arrival.live) else None,
        )
        self.scheduler.submit(job)

    def _utterance(self, part: Part, attempt: int) -> Utterance:
        plan, segment, live = self.plan, part.arrival.segment, part.arrival.live
        params = dict(plan._checked.params)
        setting = self.resident.model.manifest.params.get("duration")
        if setting and segment.duration is not None:
            params[setting.target or "duration"] = max(segment.duration, setting.min or 0.0)
        # From the text and not the position, so that an edit elsewhere leaves this segment as it was.
        own_seed = int(storage.digest(plan.seed, part.number if live else segment.text, attempt)[:15], 16)
        return Utterance(
            ticket=self.ticket,
            number=part.number,
            text=segment.text,
            pieces=live,
            seed=plan.seed if plan.raw and not attempt else own_seed,
            voicing=self.carrier.voicing,
            language=plan.language,
            speed=plan.params.get("speed", 1.0),
            params=params,
        )
