"""The way of a request: planned, then spoken."""

import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from mizuoto.core.engines.models import Capability
from mizuoto.core.errors import MizuotoError, RequestError, quoted
from mizuoto.core.inference import Progress
from mizuoto.core.models.store import OnProgress
from mizuoto.core.planning.plan import Placement, Plan
from mizuoto.core.planning.planner import Planner
from mizuoto.core.planning.request import SpeechOptions, check_types
from mizuoto.core.services.arriving import Feeder, checked_piece
from mizuoto.core.services.carrying import Carrier
from mizuoto.core.services.dispatch import Dispatch, receive
from mizuoto.core.services.failures import cancelled
from mizuoto.core.services.jobs import Job, Ticket
from mizuoto.core.services.performance import Performance
from mizuoto.core.services.runner import Runner
from mizuoto.core.services.runtime import RuntimeService
from mizuoto.core.services.scheduler import Scheduler
from mizuoto.core.services.stream import SpeechStream
from mizuoto.core.services.transcription import Transcription
from mizuoto.core.services.voice_cache import VoiceCache
from mizuoto.core.settings import SettingsFile

#: What may be given beside a plan, which has settled the rest.
_RUN_OPTIONS = ("on_progress", "cancel", "download")


class TtsService:
    def __init__(self, home: Path, planner: Planner, runtimes: RuntimeService) -> None:
        self.planner = planner
        self._runtimes = runtimes
        self.transcription = Transcription(home, planner.settings, planner.device)
        self._scheduler = Scheduler(Runner(runtimes, VoiceCache(home)), _IdleWatch(runtimes, planner.settings))
        self._tickets: weakref.WeakSet[Ticket] = weakref.WeakSet()
        self._tickets_lock = threading.Lock()
        # Also at exit: a thread that is still inside an engine's native code would abort the process.
        self._shut_down = weakref.finalize(self, _shut_down, self._scheduler, runtimes)

    def plan(self, text: object, options: SpeechOptions) -> Plan:
        return self.planner.plan(text if isinstance(text, str) else "".join(map(checked_piece, _pieces(text))), options)

    def stream(self, text: object, options: SpeechOptions) -> SpeechStream:
        feeder = None
        if isinstance(text, Plan):
            plan = self._still_allowed(text, options)
        elif isinstance(text, str | list | tuple) or options.get("raw"):
            plan = self.plan(text, options)
        else:
            pieces, plan = _pieces(text), self.planner.plan(None, options)
            checked, variant = plan._checked, plan._checked.model.variant
            as_it_arrives = variant.can(Capability.STREAM_TEXT_INPUT) and not checked.verify
            feeder = Feeder(pieces, checked.rules, variant.segment_gap, as_it_arrives=as_it_arrives)
        download = options.get("download") is not False
        self._runtimes.require(plan._checked.model, download=download)
        ticket = self._ticket(options)
        return SpeechStream(
            plan, ticket, partial(self._begin, plan, ticket, feeder, _reporter(options, ticket), download)
        )

    def stream_together(self, plans: Iterable[Plan], options: SpeechOptions) -> list[SpeechStream]:
        streams, dispatches = [self.stream(plan, options) for plan in plans], []
        for stream in streams:
            with suppress(MizuotoError):  # that stream alone fails, when it is read
                dispatches.append(stream._begun().dispatch)
        with self._scheduler.held():
            for dispatch in dispatches:
                dispatch.start()
        return streams

    def load(self, options: SpeechOptions, placement: Placement | None = None) -> None:
        model, ticket = self.planner.model(options.get("model")), self._ticket(options)
        report, download = _reporter(options, ticket), options.get("download") is not False
        try:
            placement = placement or self.planner.placement(model)
            resident = self._runtimes.resident(model.id, placement, report, download=download)
            resident.pinned = True
            self._scheduler.submit(job := Job(ticket=ticket, resident=resident))
            while (event := receive(ticket)) is not job:
                if isinstance(event, Progress):
                    report(event)
        finally:
            ticket.close()

    def close(self) -> None:
        with self._tickets_lock:
            for ticket in self._tickets:
                ticket.close()
        self._shut_down()
        self.transcription.close()

    def _ticket(self, options: SpeechOptions) -> Ticket:
        with self._tickets_lock:
            self._tickets.add(ticket := Ticket(options.get("cancel")))
        return ticket

    def _still_allowed(self, plan: Plan, options: SpeechOptions) -> Plan:
        check_types(options)
        if settled := [name for name, value in options.items() if value is not None and name not in _RUN_OPTIONS]:
            raise RequestError(f"{settled[0]} cannot be given with a plan.", "Give it to plan().")
        return replace(plan, _checked=replace(plan._checked, model=self.planner.model(plan.model)))

    def _begin(
        self, plan: Plan, ticket: Ticket, feeder: Feeder | None, report: OnProgress, download: bool
    ) -> Performance:
        checked, voicing = plan._checked, plan._checked.voicing
        resident = self._runtimes.resident(plan.model, checked.placement, report, download=download)
        warnings = list(plan.warnings)
        if checked.model.variant.reference.needs_transcript and not all(clip.transcript for clip in voicing.clips):
            report(Progress("transcribing"))
            clips = tuple(self.transcription.filled_in(clip, download=download) for clip in voicing.clips)
            heard = [clip.transcript for clip, given in zip(clips, voicing.clips, strict=True) if clip is not given]
            warnings += [f"The reference had no transcript, and was heard as: {text}" for text in heard]
            voicing = replace(voicing, clips=clips)
        dispatch = Dispatch(
            plan=plan,
            ticket=ticket,
            resident=resident,
            scheduler=self._scheduler,
            carrier=Carrier(plan, voicing),
            feeder=feeder,
            on_progress=report,
            warnings=warnings,
        )
        return Performance(
            dispatch, partial(self.transcription.heard, language=checked.rules.language, download=download)
        )


class _IdleWatch:
    """Called after every job, and so reads the setting at most once a second."""

    def __init__(self, runtimes: RuntimeService, settings: SettingsFile) -> None:
        self._runtimes = runtimes
        self._settings = settings
        self._checked_at = time.monotonic()

    def __call__(self) -> None:
        if time.monotonic() - self._checked_at >= 1:
            self._checked_at = time.monotonic()
            with suppress(MizuotoError):  # the next request reports a broken setting
                if seconds := self._settings.get("idle_unload_seconds"):
                    self._runtimes.unload_idle(seconds)


def _shut_down(scheduler: Scheduler, runtimes: RuntimeService) -> None:
    if scheduler.close():
        runtimes.unload()


def _pieces(text: object) -> Iterable[str]:
    if not isinstance(text, Iterable) or isinstance(text, bytes | bytearray | dict | set):
        raise RequestError(f"The text cannot be {quoted(text)}.", "Give a string, or an iterable of strings.")
    return text


def _reporter(options: SpeechOptions, ticket: Ticket) -> OnProgress:
    on_progress = options.get("on_progress")

    def report(progress: Progress) -> None:
        if ticket.cancelled:  # this is what stops a download
            raise cancelled()
        if on_progress:
            on_progress(progress)

    return report
