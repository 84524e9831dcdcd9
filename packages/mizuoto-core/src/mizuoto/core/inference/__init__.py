"""The engine contract. Importing it brings in neither numpy nor torch."""

from mizuoto.core.inference.context import Progress, RequestContext
from mizuoto.core.inference.engine import Engine, LoadedEngine, OptionSpec, Runtime
from mizuoto.core.inference.errors import Cancelled, EngineError, Unsupported
from mizuoto.core.inference.lookup import BUILTIN, get_engine, get_runtime
from mizuoto.core.inference.plain import usable_cores
from mizuoto.core.inference.tasks import AudioChunk, LoadSpec, Reference, Row, SynthesisTask, Voice

__all__ = [
    "BUILTIN",
    "AudioChunk",
    "Cancelled",
    "Engine",
    "EngineError",
    "LoadSpec",
    "LoadedEngine",
    "OptionSpec",
    "Progress",
    "Reference",
    "RequestContext",
    "Row",
    "Runtime",
    "SynthesisTask",
    "Unsupported",
    "Voice",
    "get_engine",
    "get_runtime",
    "usable_cores",
]
