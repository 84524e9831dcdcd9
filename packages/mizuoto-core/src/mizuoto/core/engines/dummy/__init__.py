"""The dummy engine: a tone for each word. It needs nothing, and its variants cover every capability."""

from __future__ import annotations

import re
import time
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mizuoto.core.inference import (
    AudioChunk,
    Engine,
    LoadedEngine,
    LoadSpec,
    OptionSpec,
    RequestContext,
    Row,
    Runtime,
    SynthesisTask,
    Voice,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["DummyEngine"]

_RATE = 24000
_SECONDS_A_CHARACTER = 0.05
_WORD = re.compile(r"\S{1,12}\s*")


class DummyEngine(Engine):
    id = "dummy"
    OPTION_SCHEMA: ClassVar[Mapping[str, OptionSpec]] = {
        "step_seconds": OptionSpec(float, 0.0, 0.0, 10.0),
        "fail_on": OptionSpec(str),
    }

    def load(self, spec: LoadSpec, runtime: Runtime, ctx: RequestContext) -> LoadedEngine:
        return _Tones(spec.variant, spec.options.get("pitch", 220.0))


class _Tones(LoadedEngine):
    def __init__(self, variant: str, pitch: float) -> None:
        self._streams = variant == "stream"
        self._invents = variant in ("clone", "long")
        self._pitch = pitch

    def prepare_voice(
        self, voice: Voice, folder: Path, options: Mapping[str, Any], ctx: RequestContext
    ) -> Mapping[str, Path]:
        (folder / "pitch.txt").write_text(repr(_pitch_of(voice.references[0].audio)))
        return {"pitch": folder / "pitch.txt"}

    def synthesize(self, task: SynthesisTask, ctx: RequestContext) -> Iterator[AudioChunk]:
        import numpy as np

        for index, row in enumerate(task.rows):
            tones = self._tones(task, row, ctx, ctx.for_row(index).rng)
            if self._streams:
                yield from (AudioChunk(tone, _RATE, task.segment + index) for tone in tones)
            else:
                yield AudioChunk(np.concatenate([np.zeros(0, np.float32), *tones]), _RATE, task.segment + index, True)

    def _tones(
        self, task: SynthesisTask, row: Row, ctx: RequestContext, rng: np.random.Generator
    ) -> Iterator[NDArray[np.float32]]:
        import numpy as np

        pitch = self._voice_pitch(row.voice, rng.uniform(0.6, 1.8))
        # The timbre tells apart what the pitch does not.
        others = [round(_pitch_of(reference.audio)) for reference in row.voice.references[1:]]
        manner = (row.voice.instruction, row.voice.emotion, row.language, *others)
        overtone = zlib.crc32(repr(manner).encode()) % 97 / 400
        pace = _SECONDS_A_CHARACTER / row.params.get("speed", 1.0)
        if row.params.get("duration"):
            pace = row.params["duration"] / max(len(row.text.lstrip()), 1)
        total = None if task.text_stream else len(_WORD.findall(row.text))
        words = (word for piece in task.text_stream or [row.text] for word in _WORD.findall(piece))
        for done, word in enumerate(words, 1):
            ctx.check_cancel()
            time.sleep(task.options.get("step_seconds", 0.0))
            if task.options.get("fail_on") and task.options["fail_on"] in word:
                raise RuntimeError(f"asked to fail on {word.strip()!r}")
            phase = 2 * np.pi * pitch * np.arange(round(len(word) * pace * _RATE)) / _RATE
            loudness = 0.25 + 0.1 * row.params.get("temperature", 1.0) * rng.uniform(-1, 1)
            tone = loudness * np.hanning(len(phase)) * (np.sin(phase) + overtone * np.sin(2 * phase))
            ctx.progress("generating", done, total)
            yield tone.astype(np.float32)

    def _voice_pitch(self, voice: Voice, invented: float) -> float:
        if "pitch" in voice.cache:
            return float(voice.cache["pitch"].read_text())
        if voice.references:
            return _pitch_of(voice.references[0].audio)
        if voice.speaker or voice.attributes:
            name = repr((voice.speaker, sorted(voice.attributes.items())))
            return self._pitch * (0.6 + zlib.crc32(name.encode()) % 1000 / 800)
        return self._pitch * (invented if self._invents else 1.0)


def _pitch_of(clip: Path) -> float:
    import numpy as np
    import soundfile

    samples, rate = soundfile.read(clip, always_2d=True)
    frequencies = np.fft.rfftfreq(len(samples), 1 / rate)
    strength = np.abs(np.fft.rfft(samples.mean(axis=1))) * (frequencies > 50) * (frequencies < 4000)
    return float(frequencies[strength.argmax()])
