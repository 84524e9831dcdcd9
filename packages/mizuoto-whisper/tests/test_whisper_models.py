import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mizuoto.core import codes
from mizuoto.core.inference import EngineError
from mizuoto.whisper import WhisperTranscriber

NOISE = np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32)
FIND = """
import sys
from mizuoto.core.inference import EngineError
from mizuoto.whisper.files import find_model
try:
    print(*sorted(path.name for path in find_model(sys.argv[1], download=sys.argv[2] == "True").iterdir()))
except EngineError as error:
    print(error.code)
"""


def heard(folder):
    return WhisperTranscriber(str(folder), "cpu").transcribe(NOISE, "en")


def failure(model, device="cpu"):
    with pytest.raises(EngineError) as caught:
        WhisperTranscriber(str(model), device).transcribe(NOISE, None)
    assert caught.value.detail["hint"]
    return caught.value


def test_shards_and_torch_files_give_the_same_text(tiny_model):
    folder = tiny_model()
    expected = heard(folder)
    assert expected
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert heard(folder) == expected
    (folder / "pytorch_model.bin").unlink()
    assert len(list(tiny_model(max_shard_size="20KB").glob("*.safetensors"))) > 1
    assert heard(folder) == expected


def test_code_in_a_torch_file_is_not_run(tiny_model, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    folder = tiny_model()
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Trap()}, folder / "pytorch_model.bin")
    assert failure(folder).code == codes.MODEL_CORRUPT
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 100)])
def test_a_damaged_model_is_named(tiny_model, name, damage):
    folder = tiny_model()
    damage(folder / name)
    error = failure(folder)
    assert error.code == codes.MODEL_CORRUPT
    assert str(folder) in error.message


def test_what_is_no_model_is_named(tmp_path):
    assert "not a Whisper model" in failure(tmp_path).message
    assert "neither a folder nor" in failure(tmp_path / "absent").message
    assert failure(tmp_path, "cuda:99").code == codes.DEVICE_UNAVAILABLE


def test_a_model_is_downloaded_silently_and_once(tiny_model, hub, tmp_path):
    (tiny_model(max_shard_size="20KB") / "flax_model.msgpack").write_bytes(b"the same weights again")
    environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": f"{tmp_path}/hf"}

    def find(name="me/tiny", download=True):
        command = [sys.executable, "-c", FIND, name, str(download)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.stderr == ""
        return result.stdout.split()

    assert find(download=False) == [codes.MODEL_MISSING]
    assert not hub.asked
    assert find("me/other") == [codes.MODEL_MISSING]
    hub.refused = {max(path.name for path in (tmp_path / "tiny").glob("*.safetensors"))}
    assert find() == [codes.DOWNLOAD_FAILED]
    hub.refused = set()
    files = find()
    assert set(files) == {path.name for path in (tmp_path / "tiny").iterdir()} - {"flax_model.msgpack"}
    hub.asked.clear()
    assert find() == files
    assert not hub.asked


def test_it_imports_without_torch_and_says_what_is_missing():
    script = """
import sys
sys.modules["torch"] = None
from mizuoto.core import plugins
from mizuoto.core.inference import EngineError
from mizuoto.core.inference.lookup import import_object
whisper = import_object(plugins.find_plugin("mizuoto.transcribers", "whisper").target)("a/b", "auto", False)
assert not {"numpy", "transformers"} & sys.modules.keys()
try:
    whisper.transcribe([0.0, 0.5] * 4000, None)
except EngineError as error:
    print(error.code, error.detail["hint"])
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.startswith('dependency_missing Run: pip install "torch')
