"""The engine's entry point. It imports torch only when it loads a model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from mizuoto.engines.omnivoice.settings import OPTION_SCHEMA
from mizuoto.runtime.engine import Engine, LoadedEngine, LoadSpec, OptionSpec, RequestContext, Runtime


class OmniVoiceEngine(Engine):
    id = "omnivoice"
    VERSION = "1"
    TRAINER = "mizuoto.engines.omnivoice.train:OmniVoiceTrainer"
    OPTION_SCHEMA: ClassVar[Mapping[str, OptionSpec]] = OPTION_SCHEMA

    def detect_variant(self, model_dir: Path) -> str | None:
        try:
            config = json.loads((model_dir / "config.json").read_bytes())
        except (OSError, ValueError):
            return None
        is_ours = isinstance(config, dict) and config.get("model_type") == "omnivoice" and "llm_config" in config
        return "v0" if is_ours else None

    def load(self, spec: LoadSpec, runtime: Runtime, ctx: RequestContext) -> LoadedEngine:
        from mizuoto.engines.omnivoice.loaded import LoadedOmniVoice

        return LoadedOmniVoice(spec, ctx)
