"""From a request to a plan, on the manifest alone."""

from collections.abc import Iterable
from dataclasses import dataclass

from mizuoto.core import codes
from mizuoto.core.audio.origins import Origin
from mizuoto.core.engines.models import Capability
from mizuoto.core.engines.registry import EngineRegistry
from mizuoto.core.errors import RequestError
from mizuoto.core.models import licences
from mizuoto.core.models.catalogue import Catalogue, Model
from mizuoto.core.planning import params, segments
from mizuoto.core.planning.languages import resolve_language
from mizuoto.core.planning.plan import Checked, Placement, Plan, PlannedSegment
from mizuoto.core.planning.request import SpeechOptions, check_types
from mizuoto.core.planning.voicing import Voicing, require_transcriber, resolve_voicing
from mizuoto.core.settings import SettingsFile
from mizuoto.core.text.segment import TextRules
from mizuoto.core.voices import VoiceStore

_CUT_REFERENCE = "The reference ends in the middle of a sound, which can spoil short texts. End it on a pause."
_SHORT_TEXT = "Text this short can come out as noise in the model's own voice. Give a reference or a saved voice."


@dataclass(frozen=True, kw_only=True)
class Planner:
    catalogue: Catalogue
    registry: EngineRegistry
    settings: SettingsFile
    voices: VoiceStore
    device: str | None
    dtype: str | None

    def model(self, model_id: str | None) -> Model:
        """The model, if its licence allows its use."""
        model = self.catalogue.get(self.settings.get("default_model") if model_id is None else model_id)
        try:
            licences.require_accepted(model.manifest, self.settings)
        except RequestError as error:
            status = self.registry.status(model.manifest.id)
            if status.available:
                raise
            hint = f"It also needs {', '.join(status.missing)}. {status.hint}\n{error.hint}"
            raise RequestError(error.message, hint, error.code) from None
        return model

    def placement(self, model: Model) -> Placement:
        return params.resolve_placement(model, self.settings, self.device, self.dtype)

    def plan(self, text: str | None, options: SpeechOptions) -> Plan:
        """With `text` None the plan has no segments: they are cut as the text arrives."""
        check_types(options)
        raw, verify = bool(options.get("raw")), bool(options.get("verify"))
        if text is not None:
            segments.check_text(text, raw=raw)
        model = self.model(options.get("model"))
        values = params.resolve_params(options.get("params"), model)
        seed = params.resolve_seed(options.get("seed"))
        sample_rate = params.resolve_sample_rate(options.get("sample_rate"), model)
        placement = self.placement(model)
        voicing = resolve_voicing(options, model, self.voices)
        language, reading = _language(options.get("language"), voicing, model)
        if verify:
            require_transcriber("Verifying speech")
        invents = voicing.mode in ("auto_voice", "voice_design") and model.variant.can(Capability.CLONE)
        rules = segments.rules_for(
            model,
            reading,
            normalise=options.get("normalise") is not False,
            invents_voice=invents,
            speed=values.get("speed", 1.0),
        )
        planned, silence_after = _segments(text, raw, rules, model.variant.segment_gap, values.get("duration"))
        engine_params, engine_options = params.for_engine(values, model)
        return Plan(
            model=model.id,
            segments=tuple(planned),
            silence_after=silence_after,
            seed=seed,
            sample_rate=sample_rate,
            language=language,
            params=values,
            raw=raw,
            invents_voice=invents,
            warnings=tuple(_warnings(model, voicing, planned, is_empty=text is not None and not silence_after)),
            origin=origin_of(model),
            _checked=Checked(
                model=model,
                placement=placement,
                voicing=voicing,
                params=engine_params,
                options=engine_options,
                rules=rules,
                verify=verify,
            ),
        )


def origin_of(model: Model) -> Origin:
    licence = model.manifest.licence
    return Origin(
        engine=model.manifest.id,
        model=model.id,
        licence=licence.key,
        commercial=licence.commercial,
        trains_others=licence.trains_others,
        notices=licences.notices(model.manifest),
    )


def _language(given: str | None, voicing: Voicing, model: Model) -> tuple[str | None, str | None]:
    try:
        return resolve_language(given or voicing.language, model)
    except RequestError as error:
        if given or error.code != codes.CAPABILITY_NOT_SUPPORTED:
            raise
        return resolve_language(None, model)  # a saved voice may be cloned into another language


def _segments(
    text: str | None, raw: bool, rules: TextRules, gap: float, duration: float | None
) -> tuple[list[PlannedSegment], float]:
    if text is None:
        if duration:
            raise RequestError("A duration cannot be set for text that is still arriving.", "Use speed instead.")
        return [], 0.0
    if raw:
        return [PlannedSegment(text=text, source=text, duration=duration)], 0.0
    items = list(segments.plan_segments(text, rules, gap))
    planned = [item for item in items if isinstance(item, PlannedSegment)]
    silence_after = sum(item for item in items if not isinstance(item, PlannedSegment))
    return segments.share_duration(planned, silence_after, duration) if duration else planned, float(silence_after)


def _warnings(model: Model, voicing: Voicing, planned: list[PlannedSegment], *, is_empty: bool) -> Iterable[str]:
    if is_empty and not planned:
        yield segments.NOTHING_TO_SAY
    if any(clip.speed is None and clip.ends_mid_sound for clip in voicing.clips):
        yield _CUT_REFERENCE
    is_short = planned and segments.effort(planned[0].text) < model.variant.min_auto_voice_chars
    if is_short and not (voicing.clips or voicing.speaker):
        yield _SHORT_TEXT
