"""Running a batch on an engine, so that one request's failure is never another's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mizuoto.core import codes
from mizuoto.core.audio.pcm import Samples, silence
from mizuoto.core.inference import AudioChunk, EngineError, LoadedEngine, RequestContext, Row, SynthesisTask
from mizuoto.core.services.failures import mapped
from mizuoto.core.services.jobs import Audio, Job, Ticket, Utterance
from mizuoto.core.services.runtime import RuntimeService
from mizuoto.core.services.voice_cache import VoiceCache


class Runner:
    def __init__(self, runtimes: RuntimeService, voices: VoiceCache) -> None:
        self._runtimes = runtimes
        self._voices = voices

    def run(self, jobs: Sequence[Job]) -> None:
        """Never raises: each request finds its audio or its error in its inbox."""
        first = jobs[0]
        tickets = [job.ticket for job in jobs]
        try:
            with self._runtimes.loaded(first.resident, _context(first, 0, tickets)) as loaded:
                if first.utterances:
                    self._run(first, loaded, [utterance for job in jobs for utterance in job.utterances])
                else:
                    first.resident.runtime.run(loaded, 0, lambda: None)
                    first.ticket.inbox.put(first)
        except BaseException as error:  # an engine may even call sys.exit
            _fail(first, tickets, error)

    def _run(self, job: Job, loaded: LoadedEngine, batch: Sequence[Utterance]) -> None:
        batch = [utterance for utterance in batch if not utterance.done and not utterance.ticket.cancelled]
        if not batch:
            return
        tickets = list(dict.fromkeys(utterance.ticket for utterance in batch))
        try:
            self._attempt(job, loaded, batch)
            return
        except Exception as error:
            lacks_memory = isinstance(error, MemoryError) or getattr(error, "code", None) == codes.OUT_OF_MEMORY
            # A runtime makes room on a GPU by moving models to the host. On the host, they can only be unloaded.
            if lacks_memory and job.resident.spec.device == "cpu" and self._runtimes.unload_idle(0):
                parts = [batch]
            elif lacks_memory and len(batch) > 1:
                parts = [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            elif len(tickets) > 1:
                parts = [[utterance for utterance in batch if utterance.ticket is ticket] for ticket in tickets]
            else:
                _fail(job, tickets, error)
                return
        # Out here the traceback is gone, and with it the memory that its frames held.
        for part in parts:
            self._run(job, loaded, part)

    def _attempt(self, job: Job, loaded: LoadedEngine, batch: Sequence[Utterance]) -> None:
        resident, tickets = job.resident, [utterance.ticket for utterance in batch]
        voices = [self._voices.voice(utterance.voicing, utterance.speed) for utterance in batch]

        def work() -> None:
            # All random streams are made here, so that a second call starts them afresh.
            prepared = [
                self._voices.prepared(voice, resident, loaded, job.options, _context(job, 0, tickets))
                for voice in voices
            ]
            rows = [_context(job, utterance.seed, [utterance.ticket]) for utterance in batch]
            ctx = rows[0] if len(rows) == 1 else _context(job, batch[0].seed, tickets, rows)
            chunks = loaded.synthesize(_task(job, batch, prepared), ctx)
            try:
                _deliver(job, batch, _until_cancelled(chunks, ctx))
            finally:
                getattr(chunks, "close", lambda: None)()

        resident.runtime.run(loaded, loaded.memory_required(_task(job, batch, voices)), work)


def _task(job: Job, batch: Sequence[Utterance], voices: Sequence[Any]) -> SynthesisTask:
    first, *more = (
        Row(text=utterance.text, voice=voice, language=utterance.language, params=dict(utterance.params))
        for utterance, voice in zip(batch, voices, strict=True)
    )
    return SynthesisTask(
        **vars(first),
        options=dict(job.options),
        segment=batch[0].number,
        raw=job.raw,
        more_rows=tuple(more),
        text_stream=None if batch[0].pieces is None else iter(batch[0].pieces),
    )


def _context(job: Job, seed: int, tickets: Iterable[Ticket], rows: Sequence[RequestContext] = ()) -> RequestContext:
    owners = list(dict.fromkeys(tickets))

    def tell(event: object) -> None:
        for ticket in owners:
            ticket.inbox.put(event)

    generator: Callable[[str, int], Any] = job.resident.runtime.generator
    return RequestContext(
        seed,
        make_generator=generator,
        rows=rows,
        is_cancelled=lambda: all(ticket.cancelled for ticket in owners),
        on_progress=tell,
        on_warning=lambda message: tell(str(message)),
    )


def _until_cancelled(chunks: Iterable[AudioChunk], ctx: RequestContext) -> Iterator[AudioChunk]:
    for chunk in chunks:
        yield chunk
        ctx.check_cancel()


def _deliver(job: Job, batch: Sequence[Utterance], chunks: Iterable[AudioChunk]) -> None:
    made = [0] * len(batch)
    for chunk in chunks:
        samples = _checked(job, chunk)
        index = chunk.segment - batch[0].number if len(batch) > 1 else 0
        if not 0 <= index < len(batch):
            raise _misbehaved(job, f"numbered a chunk {chunk.segment}, which is no row of its batch")
        utterance = batch[index]
        fresh = samples[max(0, utterance.sent - made[index]) :]
        made[index] += len(samples)
        if not utterance.done:
            utterance.sent += len(fresh)
            utterance.done = chunk.last
            utterance.ticket.inbox.put(Audio(utterance.number, fresh, chunk.last))
    for utterance in batch:
        if not utterance.done:
            utterance.done = True
            utterance.ticket.inbox.put(Audio(utterance.number, silence(), True))


def _checked(job: Job, chunk: AudioChunk) -> Samples:
    if not isinstance(chunk, AudioChunk):
        raise _misbehaved(job, f"yielded a {type(chunk).__name__}, not an AudioChunk")
    samples, rate = np.array(chunk.samples, np.float32), job.resident.model.sample_rate  # a copy: buffers get reused
    if samples.ndim != 1:
        raise _misbehaved(job, f"gave samples of shape {samples.shape}, not mono ones")
    if chunk.sample_rate != rate:
        raise _misbehaved(job, f"gave samples at {chunk.sample_rate} Hz, where its manifest says {rate}")
    if not np.isfinite(samples).all():
        spec = job.resident.spec
        hint = f"Run: mizuoto model verify {spec.model_id}" if spec.dtype == "float32" else "Try --dtype float32."
        raise EngineError(f"{spec.model_id} gave samples that are not finite, in {spec.dtype}.", {"hint": hint})
    return samples


def _misbehaved(job: Job, fault: str) -> EngineError:
    model = job.resident.model
    return EngineError(f"{model.id} {fault}.", {"hint": f"Run: mizuoto engine check {model.manifest.id}"})


def _fail(job: Job, tickets: Iterable[Ticket], error: BaseException) -> None:
    for ticket in tickets:
        ticket.inbox.put(mapped(error, job.resident.model.id))
