"""A voice's folder: `NAME.onnx`, and its settings in `NAME.onnx.json`."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mizuoto.core import codes
from mizuoto.core.inference import EngineError

START, PAD, END = "^", "_", "$"


@dataclass(frozen=True, kw_only=True)
class VoiceConfig:
    graph: Path
    sample_rate: int
    phoneme_type: str
    espeak_voice: str
    phoneme_ids: Mapping[str, tuple[int, ...]]
    #: Runs of phonemes that the voice knows as one.
    vowel_clusters: frozenset[tuple[str, ...]]
    speakers: Mapping[str, int]
    default_speaker: int
    #: The voice's own `noise_scale`, `length_scale` and `noise_w_scale`.
    scales: Mapping[str, float]


def damaged(path: Path, fault: str) -> EngineError:
    hint = "Download or import the voice again. To find it, run: mizuoto model list"
    return EngineError(f"{path} is not a usable Piper voice: {fault}.", {"hint": hint}, codes.MODEL_CORRUPT)


def holds_voice(folder: Path) -> bool:
    try:
        for path in folder.glob("*.onnx.json"):
            data = json.loads(path.read_bytes())
            if "phoneme_id_map" in data and "sample_rate" in data["audio"] and "voice" in data["espeak"]:
                return any(folder.glob("*.onnx"))
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return False


def read_config(folder: Path) -> VoiceConfig:
    # macOS leaves a "._NAME" beside each file that it copies to another file system.
    paths = sorted(path for path in folder.glob("*.onnx.json") if not path.name.startswith("._"))
    if len(paths) != 1:
        found = ", ".join(path.name for path in paths) or "none"
        raise EngineError(
            f"{folder} must hold one Piper voice, as NAME.onnx and NAME.onnx.json. Found: {found}.",
            {"hint": "Give each voice a folder of its own, then run: mizuoto model import FOLDER"},
            codes.MODEL_CORRUPT,
        )
    graph = paths[0].with_suffix("")
    if not graph.is_file():
        raise damaged(paths[0], f"{graph.name} is not beside it")
    try:
        return _parse(graph, json.loads(paths[0].read_bytes()))
    except KeyError as error:
        raise damaged(paths[0], f"it lacks {error}") from error
    except (OSError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise damaged(paths[0], str(error)) from error


def _parse(graph: Path, data: Any) -> VoiceConfig:
    inference = data.get("inference") or {}
    config = VoiceConfig(
        graph=graph,
        sample_rate=int(data["audio"]["sample_rate"]),
        # Some training runs wrote the enum's name, "PhonemeType.ESPEAK".
        phoneme_type=data.get("phoneme_type", "espeak").rpartition(".")[2].lower(),
        espeak_voice=str(data["espeak"]["voice"]),
        phoneme_ids={phoneme: tuple(map(int, ids)) for phoneme, ids in data["phoneme_id_map"].items()},
        vowel_clusters=frozenset(map(tuple, data.get("vowel_clusters") or ())),
        speakers={name: int(number) for name, number in (data.get("speaker_id_map") or {}).items()},
        default_speaker=int(data.get("default_speaker_id", 0)),
        scales={
            "noise_scale": float(inference.get("noise_scale", 0.667)),
            "length_scale": float(inference.get("length_scale", 1.0)),
            "noise_w_scale": float(inference.get("noise_w", 0.8)),
        },
    )
    for mark in (START, PAD, END):
        if mark not in config.phoneme_ids:
            raise ValueError(f"its phoneme_id_map lacks {mark!r}")
    for name, value in {"sample_rate": config.sample_rate, **config.scales}.items():
        if not math.isfinite(value) or value < 0 or (value == 0 and not name.startswith("noise")):
            raise ValueError(f"its {name} is {value}")
    return config
