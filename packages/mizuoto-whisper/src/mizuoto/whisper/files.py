"""Finding a model's files: in a folder, in Hugging Face's cache, or else on the hub."""

import json
from contextlib import suppress
from pathlib import Path

from huggingface_hub import HfApi, constants, errors, hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from mizuoto.core import codes
from mizuoto.core.inference import EngineError

CHOOSE = "To choose another, run: mizuoto config set asr.model openai/whisper-base"

#: In order of preference. Repositories often hold the same weights in several formats.
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_SMALL_FILES = {"generation_config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"}
_SMALL_FILES |= {"tokenizer.json", "vocab.json", "merges.txt"}


class _NoBar(tqdm):  # type: ignore[misc]
    def __init__(self, *arguments: object, **settings: object) -> None:
        super().__init__(*arguments, **{**settings, "disable": True})


def find_model(name: str, *, download: bool) -> Path:
    with suppress(OSError, RuntimeError, ValueError):  # no path at all
        if (folder := Path(name).expanduser()).is_dir():
            return folder
    try:
        if cached := _cached(name):
            return cached
    except errors.HFValidationError:
        message = f"The setting asr.model, {name!r}, is neither a folder nor a Hugging Face id."
        raise EngineError(message, {"hint": CHOOSE}, codes.MODEL_MISSING) from None
    if not download:
        hint = f"Run: hf download {name} --include '*.json' --include '*.txt' --include model.safetensors"
        raise EngineError(f"The Whisper model {name} is not downloaded.", {"hint": hint}, codes.MODEL_MISSING)
    return _download(name)


def weight_files(folder: Path) -> list[Path]:
    """The files that hold the weights, which need not all exist."""
    path = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), folder / _WEIGHTS[0])
    if path.suffix != ".json":
        return [path]
    return [folder / Path(name).name for name in sorted(set(json.loads(path.read_bytes())["weight_map"].values()))]


def require_whisper(config: Path, name: str) -> None:
    with suppress(OSError, ValueError, AttributeError):
        if json.loads(config.read_bytes()).get("model_type") == "whisper":
            return
    message = f"{name} is not a Whisper model in the layout of transformers, by its config.json."
    raise EngineError(message, {"hint": CHOOSE}, codes.MODEL_MISSING)


def _cached(name: str) -> Path | None:
    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    with suppress(ValueError, KeyError):
        has_words = any((folder / file).is_file() for file in ("tokenizer.json", "vocab.json"))
        if has_words and all(path.is_file() for path in weight_files(folder)):
            return folder
    return None


def _download(name: str) -> Path:
    """The weights come last, so that a download that is cut never looks whole."""

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(name, file, tqdm_class=_NoBar))

    try:
        listed = HfApi().list_repo_files(name)
        folder = fetch("config.json").parent
        require_whisper(folder / "config.json", name)
        for file in sorted(_SMALL_FILES.intersection(listed)):
            fetch(file)
        fetch(next((file for file in _WEIGHTS if file in listed), _WEIGHTS[0]))
        for path in weight_files(folder):
            fetch(path.name)
    except EngineError:
        raise
    except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError) as error:
        message = f"Hugging Face has no Whisper model {name!r} in the layout of transformers, or it is private."
        raise EngineError(
            message, {"hint": f"For a private one, set HF_TOKEN. {CHOOSE}"}, codes.MODEL_MISSING
        ) from error
    except Exception as error:  # the errors of the transport, the hub and the disk share no base class
        reason = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else str(error).strip().partition("\n")[0]
        hint = "Try again when online, or name a folder that holds it: mizuoto config set asr.model FOLDER"
        message = f"The Whisper model {name} could not be downloaded: {reason.rstrip('.')}."
        raise EngineError(message, {"hint": hint}, codes.DOWNLOAD_FAILED) from error
    return folder
