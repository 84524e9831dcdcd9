"""Upstream's environment, and a checkpoint of the published size with random weights."""

import csv
import json
import math
import shutil
import sys
from importlib.metadata import version
from itertools import chain, product
from pathlib import Path

import torch
from safetensors.torch import save_file

from parity.environments import TOOLS, Worker, cached_folder, upstream_python

GOLDENS = TOOLS.parent / "packages/mizuoto-omnivoice/tests/goldens"
TRANSCRIPT = "The morning train left the station a little late, and nobody on the platform seemed to mind the delay."
TEXT = "Please bring the blue folder to the meeting room before the visitors arrive at noon today."
#: The random tokenizer has one token for each word of the prompts, as the real one has.
_TOKENS = ["None", "The", "Please", *(f"Ġ{word.strip('.,')}" for word in f"{TRANSCRIPT} {TEXT}".split())]

#: Factors on a weight's usual scale, by a part of its name. They keep attention selective, and the audio near 0.1 rms.
_GAINS = {
    "audio_heads": 2.0,
    "q_norm": 2.0,
    "res_unit": 0.3,
    "project_out": 0.4,
    "feature_extractor": 1.5,
    "acoustic_encoder.conv1": 10.0,
    "acoustic_decoder.conv2": 0.03,
}


def upstream_interpreter() -> Path:
    libraries = [f"torch=={version('torch').partition('+')[0]}", "transformers==5.3.0", "accelerate", "pydub"]
    libraries += ["soundfile", "numpy", "audioop-lts; python_version >= '3.13'"]
    # torchaudio's compiled half is tied to one build of torch, and upstream needs only its resampler, which is Python.
    return upstream_python(
        "omnivoice-upstream",
        [libraries, ["--no-deps", "omnivoice==0.2.1", "torchaudio==2.11.0"]],
        remove=["**/torchaudio/lib/*.so", "**/torchaudio/lib/*.pyd"],
    )


def upstream_worker(model: Path, dtype: str = "float32", device: str = "cpu") -> Worker:
    return Worker(upstream_interpreter(), "parity.omnivoice_upstream", model, dtype, device)


def native_worker(model: Path, dtype: str = "float32", device: str = "cpu") -> Worker:
    return Worker(sys.executable, "parity.omnivoice_native", model, dtype, device)


def published_size_checkpoint() -> Path:
    """3.3 GB, built once."""
    return cached_folder("omnivoice-random", (_GAINS, _TOKENS), _write_checkpoint)


def _write_checkpoint(folder: Path) -> None:
    shutil.copytree(GOLDENS / "published", folder, dirs_exist_ok=True)
    _write_tokenizer(folder)
    with (folder / "tensors.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    generator = torch.Generator().manual_seed(0)
    for file in sorted({row["file"] for row in rows}):
        shapes = {row["name"]: [int(size) for size in row["shape"].split(",")] for row in rows if row["file"] == file}
        save_file({name: _random_tensor(name, shape, generator) for name, shape in shapes.items()}, folder / file)


def _random_tensor(name: str, shape: list[int], generator: torch.Generator) -> torch.Tensor:
    if name == "codebook_layer_offsets":
        return torch.arange(8) * 1025
    noise = torch.randn(shape, generator=generator)
    gain = next((gain for part, gain in _GAINS.items() if part in name), 1.0)
    if name.endswith(".bias"):
        return noise.mul_(0.02)
    if name.endswith((".alpha", ".original0")):
        return noise.mul_(0.2).exp_()
    if name.endswith("norm.weight"):
        return noise.mul_(0.2).exp_().mul_(gain)
    if name.endswith(("embed_tokens.weight", "embeddings.weight", ".embed")):
        return noise
    inputs = 2 * shape[0] if "conv_t1" in name else math.prod(shape[1:])
    return noise.mul_(gain / math.sqrt(inputs))


def _write_tokenizer(folder: Path) -> None:
    """The tiny model's tokenizer, with as many merges as the real one, so that it takes as long to load."""
    tokenizer = json.loads((GOLDENS / "model/tokenizer.json").read_bytes())
    size = json.loads((folder / "config.json").read_bytes())["pad_token_id"]
    vocab = {token: index for index, token in enumerate(t for t in tokenizer["model"]["vocab"] if len(t) == 1)}
    rare = [token for token in vocab if token > "Ġ"]
    merges = []
    for word in chain(_TOKENS, map("".join, product(rare, repeat=3))):
        for end in range(2, len(word) + 1):
            if word[:end] not in vocab and len(vocab) < size:
                vocab[word[:end]] = len(vocab)
                merges.append([word[: end - 1], word[end - 1]])
    tokenizer["model"] |= {"vocab": vocab, "merges": merges}
    for offset, token in enumerate(tokenizer["added_tokens"]):
        token["id"] = len(vocab) + offset
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer, indent=2, ensure_ascii=False), encoding="utf-8")
