"""One way to run open text-to-speech models. Each name is imported on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mizuoto.core.api.client import Mizuoto
    from mizuoto.core.api.engines import EngineInfo, LicenceInfo
    from mizuoto.core.api.models import ModelInfo, ReferenceInfo
    from mizuoto.core.audio.formats import AUDIO_FORMATS
    from mizuoto.core.audio.origins import Origin, read_origins
    from mizuoto.core.audio.takes import Take
    from mizuoto.core.audio.writer import AudioWriter
    from mizuoto.core.cli.options import speech_options
    from mizuoto.core.cli.output import print_result, wants_json
    from mizuoto.core.cli.progress import ProgressDisplay
    from mizuoto.core.engines.forms import FormField
    from mizuoto.core.errors import MizuotoError, RequestError
    from mizuoto.core.inference.context import Progress
    from mizuoto.core.install import install_command
    from mizuoto.core.planning.plan import Plan, PlannedSegment
    from mizuoto.core.planning.request import SpeechOptions
    from mizuoto.core.results import Chunk, Segment, Speech
    from mizuoto.core.services.stream import SpeechStream
    from mizuoto.core.text.files import decode_text, read_text
    from mizuoto.core.text.subtitles import subtitle_text
    from mizuoto.core.training.result import TrainingResult
    from mizuoto.core.voices import SavedVoice

__all__ = [
    "AUDIO_FORMATS",
    "AudioWriter",
    "Chunk",
    "EngineInfo",
    "FormField",
    "LicenceInfo",
    "Mizuoto",
    "MizuotoError",
    "ModelInfo",
    "Origin",
    "Plan",
    "PlannedSegment",
    "Progress",
    "ProgressDisplay",
    "ReferenceInfo",
    "RequestError",
    "SavedVoice",
    "Segment",
    "Speech",
    "SpeechOptions",
    "SpeechStream",
    "Take",
    "TrainingResult",
    "decode_text",
    "install_command",
    "print_result",
    "read_origins",
    "read_text",
    "speech_options",
    "subtitle_text",
    "wants_json",
]

_NAMES_BY_MODULE = {
    "api.client": ("Mizuoto",),
    "api.engines": ("EngineInfo", "LicenceInfo"),
    "api.models": ("ModelInfo", "ReferenceInfo"),
    "audio.formats": ("AUDIO_FORMATS",),
    "audio.origins": ("Origin", "read_origins"),
    "audio.takes": ("Take",),
    "audio.writer": ("AudioWriter",),
    "cli.options": ("speech_options",),
    "cli.output": ("print_result", "wants_json"),
    "cli.progress": ("ProgressDisplay",),
    "engines.forms": ("FormField",),
    "errors": ("MizuotoError", "RequestError"),
    "inference.context": ("Progress",),
    "install": ("install_command",),
    "planning.plan": ("Plan", "PlannedSegment"),
    "planning.request": ("SpeechOptions",),
    "results": ("Chunk", "Segment", "Speech"),
    "services.stream": ("SpeechStream",),
    "text.files": ("decode_text", "read_text"),
    "text.subtitles": ("subtitle_text",),
    "training.result": ("TrainingResult",),
    "voices": ("SavedVoice",),
}

if not TYPE_CHECKING:  # or type checkers would let any misspelt name pass

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
