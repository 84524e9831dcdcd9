"""A plan being spoken: the engine's audio, shaped and joined into one timeline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from mizuoto.core.audio.pcm import Resampler, Samples, joined, silence
from mizuoto.core.audio.shaping import Shaper
from mizuoto.core.engines.models import Capability
from mizuoto.core.errors import quoted
from mizuoto.core.inference import Progress
from mizuoto.core.planning.segments import EMPTY_SECONDS, NOTHING_TO_SAY, effort
from mizuoto.core.results import Chunk, Segment
from mizuoto.core.services import transcription
from mizuoto.core.services.dispatch import Dispatch, Part

_VERIFY_ATTEMPTS = 3
_SILENCE_CHUNK_SECONDS = 2


@dataclass(eq=False)
class Performance:
    dispatch: Dispatch
    #: Transcribes samples at the transcriber's rate.
    listen: Callable[[Samples], str]
    segments: list[Segment] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._plan = self.dispatch.plan
        self._model = self.dispatch.resident.model
        self._position = 0

    def chunks(self) -> Iterator[Chunk]:
        plan, dispatch = self._plan, self.dispatch
        done, total = 0, sum(effort(segment.text) for segment in plan.segments) or None
        for part in dispatch.parts():
            yield from self._spoken(part)
            done += effort(self.segments[-1].text)
            dispatch.on_progress(Progress("speaking", done, total, plan.model))
        yield from self._silence(dispatch.silence_after)
        if not self._position and not plan.raw:
            if NOTHING_TO_SAY not in dispatch.warnings:
                dispatch.warnings.append(NOTHING_TO_SAY)
            yield from self._silence(EMPTY_SECONDS)

    def _spoken(self, part: Part) -> Iterator[Chunk]:
        planned, live, rate = part.arrival.segment, part.arrival.live, self._plan.sample_rate
        start = self._position + round(planned.silence_before * rate)
        # An opening pause waits for the engine, so that a failure to load comes before any audio.
        opening = self._silence(planned.silence_before)
        if part.number:
            yield from opening
        pieces, missing = self._verified(part) if self._plan._checked.verify else (self._pieces(part), ())
        shaper, kept = self._shaper(), []
        for samples, last in pieces:
            yield from opening
            if part.is_carried:
                kept.append(samples.copy())
            if len(shaped := shaper.push(samples, last=last)):
                self._position += len(shaped)
                yield Chunk(shaped, rate, part.number, live.text.strip() if live else planned.source)
        text, source = (live.text.strip(),) * 2 if live else (planned.text, planned.source)
        if part.is_carried:
            self.dispatch.carrier.keep(text, joined(kept))
        self.segments.append(
            Segment(text=text, source=source, start=start / rate, end=self._position / rate, missing=missing)
        )

    def _pieces(self, part: Part) -> Iterator[tuple[Samples, bool]]:
        variant = self._model.variant
        if not self._plan.raw and (variant.can(Capability.STREAM_AUDIO) or variant.can(Capability.LONG_TEXT)):
            yield from self.dispatch.audio(part)
        else:
            yield self._whole(part), True

    def _whole(self, part: Part) -> Samples:
        return joined([samples for samples, _ in self.dispatch.audio(part)])

    def _verified(self, part: Part) -> tuple[Iterator[tuple[Samples, bool]], tuple[str, ...]]:
        """The best of a few attempts, and the words that even it lacks."""
        from mizuoto.core.services.verifying import missing_words

        segment, attempts = part.arrival.segment, []
        for attempt in range(_VERIFY_ATTEMPTS if self._model.variant.can(Capability.SEED) else 1):
            if attempt:
                self.dispatch.again(part, attempt)
            pieces = list(self._pieces(part))
            self.dispatch.on_progress(Progress("verifying", attempt, detail=self._plan.model))
            resampler = Resampler(self._model.sample_rate, transcription.RATE)
            samples = resampler.push(joined([samples for samples, _ in pieces]), last=True)
            missing = missing_words(segment, self.listen(samples) if len(samples) else "", self._plan._checked.rules)
            attempts.append((iter(pieces), missing))
            if not missing:
                break
        best = min(attempts, key=lambda tried: len(tried[1]))
        if best[1]:
            doubt = f"Segment {part.number + 1}, {quoted(segment.source)}, is in doubt."
            self.dispatch.warnings.append(f"{doubt} Not heard: {' '.join(best[1])}.")
        return best

    def _shaper(self) -> Shaper | Resampler:
        rates = self._model.sample_rate, self._plan.sample_rate
        if self._plan.raw:
            return Resampler(*rates)
        streams = self._model.variant.can(Capability.STREAM_AUDIO)
        return Shaper(*rates, 10 ** (self._model.entry.gain_db / 20) if streams else None)

    def _silence(self, seconds: float) -> Iterator[Chunk]:
        rate = self._plan.sample_rate
        count, most = round(seconds * rate), _SILENCE_CHUNK_SECONDS * rate
        for start in range(0, count, most):
            samples = silence(min(most, count - start))
            self._position += len(samples)
            yield Chunk(samples, rate)
