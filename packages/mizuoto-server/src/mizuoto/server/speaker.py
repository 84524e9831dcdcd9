"""From a request in OpenAI's terms to a stream of core's."""

import threading
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from mizuoto.core import Mizuoto, MizuotoError, ModelInfo, RequestError, SpeechStream, codes
from mizuoto.server.bodies import Voicing
from mizuoto.server.config import ServerConfig
from mizuoto.server.errors import ApiError, as_api_error, not_found, stop_if_set
from mizuoto.server.uploads import decoded, within_limit

PCM_RATE = 24000
_LONG_TEXT_CHARS = 500
_STOCK_MODELS = ("tts-1", "gpt-4o-mini-tts")
_STOCK_VOICES = (
    *("default", "alloy", "ash", "ballad", "cedar", "coral", "echo"),
    *("fable", "marin", "nova", "onyx", "sage", "shimmer", "verse"),
)
#: The options that each field of a request gives, for saying which field an error is about.
_OPTIONS_BY_FIELD = {
    **{name: (name,) for name in ("voice", "seed", "language", "params", "attributes", "emotion", "sample_rate")},
    "ref_audio": ("reference", "transcript"),
    "instructions": ("instruction",),
}


@dataclass(frozen=True)
class Order:
    """Core's keyword arguments, and what of the request could not be put in them."""

    options: dict[str, Any]
    warnings: tuple[str, ...] = ()


class Speaker:
    """Its methods block, so they are called off the event loop."""

    def __init__(self, tts: Mizuoto, config: ServerConfig) -> None:
        self._tts = tts
        self._config = config
        self._planning = threading.Lock()

    @property
    def default_model(self) -> str:
        return self._config.model or str(self._tts.settings.get("default_model"))

    def model(self, name: str) -> ModelInfo:
        try:
            return self._tts.models.get(self._config.model if _is_stock(name) else name)
        except RequestError as error:
            raise not_found(error, "model") from error

    def order(self, body: Voicing) -> Order:
        model = self.model(body.model)
        recordings = within_limit(list(map(decoded, body.ref_audio)), self._config.max_upload_bytes, "ref_audio")
        if body.speed != 1 and "speed" not in model.capabilities:
            message = f"{model.id} has one speed only. Leave 'speed' out, or choose another model."
            raise ApiError(message, code=codes.CAPABILITY_NOT_SUPPORTED, param="speed")
        options = {
            "model": model.id,
            "voice": self._voice(body, model),
            "reference": recordings,
            "transcript": body.ref_text,
            "attributes": body.attributes,
            "emotion": body.emotion or None,
            "language": body.language,
            "seed": body.seed,
            "params": ({"speed": body.speed} if body.speed != 1 else {}) | body.params,
            "normalise": body.normalise,
            "sample_rate": PCM_RATE if body.sample_rate is None and body.response_format == "pcm" else body.sample_rate,
        }
        return self._instructed(options, body, model) if body.instructions.strip() else Order(options)

    def stream(self, text: str | Iterable[str], options: dict[str, Any], cancel: threading.Event) -> SpeechStream:
        try:
            return self._planned(text, options, cancel)
        except MizuotoError as error:
            is_absent = error.code in (codes.MODEL_MISSING, codes.MODEL_CORRUPT)
            if not (is_absent and self.downloads_itself(self.model(options["model"]))):
                raise as_api_error(error, self._field_at_fault(error, options)) from error
        self._tts.models.download(options["model"], on_progress=lambda _: stop_if_set(cancel))
        return self._planned(text, options, cancel)

    def downloads_itself(self, model: ModelInfo) -> bool:
        return model.auto_download and not model.imported and model.id == self.default_model

    def _planned(self, text: str | Iterable[str], options: dict[str, Any], cancel: threading.Event) -> SpeechStream:
        # Planning is pure Python. Many long texts at once would starve the event loop, so they take turns.
        with self._planning if isinstance(text, str) and len(text) > _LONG_TEXT_CHARS else nullcontext():
            stop_if_set(cancel)
            # Core's own first-use download would also fetch other voices, and a transcriber.
            return self._tts.stream(text, **options, download=False, cancel=cancel)

    def _voice(self, body: Voicing, model: ModelInfo) -> str | None:
        """A stock name is the model's own voice, unless the model has a voice of that name."""
        name = body.voice.casefold()
        if name and name not in _STOCK_VOICES:
            return body.voice
        if body.ref_audio:
            return None
        known = list(model.speakers)
        if "clone" in model.capabilities or "voice_design" in model.capabilities:
            known += [voice.name for voice in self._tts.voices.list()]
        return body.voice if name in map(str.casefold, known) else None

    def _instructed(self, options: dict[str, Any], body: Voicing, model: ModelInfo) -> Order:
        if "instruct" not in model.capabilities and "voice_design" in model.capabilities:
            instructed = options | {"attributes": [*body.attributes, body.instructions]}
        else:
            instructed = options | {"instruction": body.instructions}
        # Clients of OpenAI send them whatever the model, since its own tts-1 ignores them.
        if _is_stock(body.model) and self._refusal(instructed):
            return Order(options, (f"The instructions were left out, since {model.id} cannot follow them.",))
        return Order(instructed)

    def _field_at_fault(self, error: MizuotoError, options: dict[str, Any]) -> str | None:
        """The field that is refused in the same words when it is given alone."""
        if not isinstance(error, RequestError):
            return None
        for field, names in {"model": (), **_OPTIONS_BY_FIELD}.items():
            if self._refusal({name: options.get(name) for name in ("model", *names)}) == error.message:
                return field
        return None if self._refusal(options) else "input"

    def _refusal(self, options: dict[str, Any]) -> str | None:
        try:
            self._tts.plan("Hello.", **options)
        except RequestError as error:
            return error.message
        return None


def _is_stock(model: str) -> bool:
    return "/" not in model and (not model or model.startswith(_STOCK_MODELS))
