"""A Fish Speech S2 folder with the published names, shapes and token ids, and random weights."""

import csv
import json
import math
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

TESTS = Path(__file__).resolve().parents[2] / "packages/mizuoto-fishspeech/tests"
PUBLISHED_LAYERS = 36
#: Drawing billions of numbers takes minutes, so tensors are cut from a repeating pool of a prime length.
POOL = 4_194_319


@dataclass(frozen=True)
class Entry:
    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    file: str


def published_entries(layers: int) -> list[Entry]:
    with (TESTS / "published/tensors.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    return [
        Entry(row["name"], tuple(map(int, row["shape"].split(","))), getattr(torch, row["dtype"]), row["file"])
        for row in rows
        if not (layer := re.match(r"text_model\.model\.layers\.(\d+)", row["name"])) or int(layer[1]) < layers
    ]


def random_tensor(entry: Entry, pool: Tensor) -> Tensor:
    """Values that keep activations near unit size: overflow and denormals would change the timing."""
    if entry.name.endswith(("norm.weight", "alpha", "causal_mask")):
        return torch.ones(entry.shape, dtype=entry.dtype)
    if entry.name.endswith(("gamma", "original0", "weight_g")):
        return torch.full(entry.shape, 0.4, dtype=entry.dtype)
    count = math.prod(entry.shape)
    scale = 0.01 if entry.name.endswith("bias") else math.prod(entry.shape[1:]) ** -0.5
    values = (pool.roll(int(torch.randint(POOL, ())))[:count] * scale).to(entry.dtype)
    return values.repeat(-(-count // POOL))[:count].clone().view(entry.shape)


def write_shard(path: Path, entries: list[Entry], pool: Tensor) -> None:
    """A safetensors file, written a tensor at a time so that it is never in memory whole."""
    header, offset = {}, 0
    for entry in entries:
        end = offset + math.prod(entry.shape) * entry.dtype.itemsize
        header[entry.name] = {"dtype": "BF16", "shape": entry.shape, "data_offsets": [offset, end]}
        offset = end
    encoded = json.dumps(header).encode()
    encoded += b" " * (-len(encoded) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(encoded)) + encoded)
        for entry in entries:
            file.write(random_tensor(entry, pool).view(torch.uint8).numpy().data)


def write_tokenizer(path: Path, first_semantic_id: int, last_semantic_id: int) -> None:
    """The tests' small tokenizer, filled out until its control tokens have the published ids."""
    tokenizer = json.loads((TESTS / "goldens/model/tokenizer.json").read_bytes())
    controls = [token for token in tokenizer["added_tokens"] if "semantic" not in token["content"]]
    first_control = first_semantic_id - len(controls)
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary |= {f"unused{index}": index for index in range(len(vocabulary), first_control)}
    semantic = [
        {**controls[0], "content": f"<|semantic:{code}|>"} for code in range(last_semantic_id - first_semantic_id + 1)
    ]
    tokenizer["added_tokens"] = [
        {**token, "id": index} for index, token in enumerate([*controls, *semantic], start=first_control)
    ]
    path.write_text(json.dumps(tokenizer), encoding="utf-8")


def write_checkpoint(folder: Path, layers: int = PUBLISHED_LAYERS) -> None:
    """`config.json` comes last, so a folder that has it is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    pool = torch.randn(POOL)
    entries = published_entries(layers)
    shards = {entry.name: entry.file for entry in entries if entry.file != "codec.pth"}
    for shard in sorted(set(shards.values())):
        write_shard(folder / shard, [entry for entry in entries if entry.file == shard], pool)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    codec = {entry.name: random_tensor(entry, pool) for entry in entries if entry.file == "codec.pth"}
    torch.save(codec, folder / "codec.pth")
    config = json.loads((TESTS / "published/config.json").read_bytes())
    config["text_config"]["n_layer"] = layers
    write_tokenizer(folder / "tokenizer.json", config["semantic_start_token_id"], config["semantic_end_token_id"])
    (folder / "config.json").write_text(json.dumps(config, indent=2))
