"""The stores and services of one home, wired together. Those that need numpy are made on first use."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from mizuoto.core.engines.registry import EngineRegistry
from mizuoto.core.errors import RequestError
from mizuoto.core.models.catalogue import Catalogue
from mizuoto.core.models.store import ModelStore
from mizuoto.core.services.runtime import RuntimeService
from mizuoto.core.settings import SettingsFile
from mizuoto.core.voices import VoiceStore

if TYPE_CHECKING:
    from mizuoto.core.services.tts import TtsService


class Parts:
    def __init__(self, home: Path, device: str | None, dtype: str | None) -> None:
        self.home = home
        self.device = device
        self.dtype = dtype
        self.settings = SettingsFile(home)
        self.registry = EngineRegistry()
        self.catalogue = Catalogue(home, self.settings, self.registry)
        self.store = ModelStore(self.catalogue, self.registry, self.settings)
        self.voices = VoiceStore(home)
        self.runtimes = RuntimeService(home, self.catalogue, self.registry, self.store)
        self._tts: TtsService | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    @property
    def tts(self) -> TtsService:
        from mizuoto.core.planning.planner import Planner
        from mizuoto.core.services.tts import TtsService

        with self._lock:
            if self._is_closed:
                raise RequestError(
                    "This Mizuoto has been closed.", "Use it inside its `with` block, or make a new one."
                )
            if self._tts is None:
                planner = Planner(
                    catalogue=self.catalogue,
                    registry=self.registry,
                    settings=self.settings,
                    voices=self.voices,
                    device=self.device,
                    dtype=self.dtype,
                )
                self._tts = TtsService(self.home, planner, self.runtimes)
            return self._tts

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._tts:
            self._tts.close()
