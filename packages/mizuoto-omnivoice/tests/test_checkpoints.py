"""The published checkpoint's layout, and what happens to a damaged one."""

import csv
import hashlib
import json
import shutil
from importlib.resources import files
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from mizuoto.core import Mizuoto, MizuotoError
from mizuoto.core.cli.main import run
from mizuoto.core.inference import EngineError, SynthesisTask
from mizuoto.engines.omnivoice.codec import build_codec, fill_codec
from mizuoto.engines.omnivoice.model import build_model, fill_model

MODEL, CODEC = "model.safetensors", "audio_tokenizer/model.safetensors"
FILES = ["config.json", MODEL, "tokenizer.json", "audio_tokenizer/config.json", CODEC]


def published(goldens, file, *, used_only=False):
    """The file's tensors, without storage."""
    with (goldens / "published/tensors.tsv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["file"] == file]
    types = {"F32": torch.float32, "I64": torch.int64}
    return {
        row["name"]: torch.empty([*map(int, row["shape"].split(","))], dtype=types[row["dtype"]], device="meta")
        for row in rows
        if not (used_only and row["use"] == "unused")
    }


def shapes(state):
    return {name: (tensor.shape, tensor.dtype) for name, tensor in state.items()}


def test_the_model_has_every_published_name_and_shape(goldens):
    model, stored = build_model(goldens / "published"), published(goldens, MODEL)
    assert shapes(model.state_dict()) == shapes(stored)
    assert len(stored) == 313
    fill_model(model, stored, Path(MODEL), torch.float32)


def test_the_codec_takes_the_published_file_and_keeps_every_tensor_that_upstream_uses(goldens):
    codec, stored = build_codec(goldens / "published/audio_tokenizer"), published(goldens, CODEC)
    used = published(goldens, CODEC, used_only=True)
    position = "semantic_model.encoder.pos_conv_embed.conv"
    del used[f"{position}.parametrizations.weight.original0"]
    used[f"{position}.weight"] = used.pop(f"{position}.parametrizations.weight.original1")
    expected = {name.replace("codebook.embed", "codebook.weight"): tensor for name, tensor in used.items()}
    assert shapes(codec.state_dict()) == shapes(expected)
    assert len(stored) == 527
    fill_codec(codec, stored, Path(CODEC))
    assert (codec.sample_rate, codec.hop, codec.frame_rate, codec.codebooks) == (24000, 960, 25, 8)


def test_the_configs_tested_are_those_that_users_download(goldens):
    pins = json.loads((files("mizuoto.engines.omnivoice") / "manifests/files/omnivoice.files.json").read_bytes())
    hashes = {file["path"]: file["sha256"] for file in pins["files"]}
    assert set(FILES) <= set(hashes)
    for name in ("config.json", "audio_tokenizer/config.json"):
        assert hashlib.sha256((goldens / "published" / name).read_bytes()).hexdigest() == hashes[name]


@pytest.fixture
def folder(goldens, tmp_path):
    return shutil.copytree(goldens / "model", tmp_path / "model")


def refusal(load, folder, file):
    with pytest.raises(EngineError) as caught:
        load(folder)
    assert str(folder / file) in caught.value.message
    assert "mizuoto model download omnivoice/tiny" in caught.value.detail["hint"]
    return caught.value


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("share", [None, 0, 0.001, 0.9])
def test_a_missing_or_truncated_file_is_named(load, folder, file, share):
    whole = (folder / file).read_bytes()
    (folder / file).unlink()
    if share is not None:
        (folder / file).write_bytes(whole[: int(share * len(whole))])
    assert refusal(load, folder, file).code == ("model_missing" if share is None else "model_corrupt")


@pytest.mark.parametrize(("file", "name"), [(MODEL, "llm.norm.weight"), (CODEC, "fc2.bias")])
@pytest.mark.parametrize("fault", ["missing", "unexpected", "misshapen"])
def test_a_tensor_that_does_not_fit_is_named(load, folder, goldens, file, name, fault):
    state = load_file(goldens / "model" / file)
    tensor = state.pop(name)
    state |= {"missing": {}, "unexpected": {name: tensor, f"{name}2": tensor + 1}, "misshapen": {name: tensor[1:]}}[
        fault
    ]
    save_file(state, folder / file)
    assert f"1 {fault} ({name}" in refusal(load, folder, file).message


@pytest.mark.parametrize(
    ("file", "old", "new", "blamed"),
    [
        ("config.json", '"hidden_size": 40', '"hidden_size": 48', MODEL),
        ("config.json", '"hidden_size": 40', '"hidden_size": "wide"', "config.json"),
        ("config.json", '"head_dim"', '"head_width"', "config.json"),
        ("config.json", '"rope_type": "default"', '"rope_type": "yarn"', "config.json"),
        ("config.json", '"rope_theta": 1000000', '"rope_theta": null', "config.json"),
        ("config.json", '"audio_mask_id": 1024', '"audio_mask_id": 5000', "config.json"),
        ("audio_tokenizer/config.json", '"codebook_dim": 8', '"codebook_dim": 9', CODEC),
        ("audio_tokenizer/config.json", '"sample_rate": 24000', '"sample_rate": 0', "audio_tokenizer/config.json"),
        ("tokenizer.json", "<|text_start|>", "<|other|>", "tokenizer.json"),
    ],
)
def test_files_that_do_not_belong_together_are_named(load, folder, file, old, new, blamed):
    text = (folder / file).read_text(encoding="utf-8")
    assert old in text
    (folder / file).write_text(text.replace(old, new), encoding="utf-8")
    refusal(load, folder, blamed)


def test_sharded_half_precision_weights_load(load, folder, goldens, context):
    state = load_file(goldens / "model" / MODEL)
    del state["codebook_layer_offsets"]
    (folder / MODEL).unlink()
    shards = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(state)}
    for shard in set(shards.values()):
        save_file({name: state[name].half() for name in state if shards[name] == shard}, folder / shard)
    (folder / f"{MODEL}.index.json").write_text(json.dumps({"weight_map": shards}))

    loaded = load(folder)

    assert torch.equal(loaded.model.audio_heads.weight, state["audio_heads.weight"].half().float())
    assert next(loaded.synthesize(SynthesisTask(text="Hello.", params={"num_step": 1}), context())).samples.any()


def test_a_user_is_told_the_file_and_a_command_that_mends_it(goldens, tmp_path, monkeypatch):
    monkeypatch.setenv("MIZUOTO_HOME", str(tmp_path))
    command = ["model", "import", str(goldens / "model"), "--id", "omnivoice/tiny"]
    assert run(command) == 0
    stored = next(tmp_path.glob(f"**/tiny/{CODEC}"))
    stored.write_bytes(stored.read_bytes()[:-100])
    request = {"model": "omnivoice/tiny", "params": {"num_steps": 1}}

    with Mizuoto() as tts:
        with pytest.raises(MizuotoError, match=CODEC) as caught:
            tts.speak("Hello there.", **request)
        assert "mizuoto model import" in caught.value.hint
        assert run([*command, "--replace"]) == 0
        assert tts.speak("Hello there.", **request).samples.any()
