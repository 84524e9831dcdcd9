import json

import pytest

from mizuoto.core import Mizuoto

DETECT = """capabilities = ["auto_voice"]
weights_version = "a"
detect = { file = "config.json", values = { kind = "toy" }, requires = ["*.bin"] }"""


@pytest.fixture
def folder(toy, tmp_path):
    toy(variant=DETECT)
    (folder := tmp_path / "My voice (2)").mkdir()
    (folder / "config.json").write_text('{"kind": "toy"}')
    (folder / "weights.bin").write_text("first")
    return folder


def test_a_folder_is_known_by_its_contents_and_copied(folder, tts):
    model = tts.models.import_from(folder)
    assert (model.id, model.variant, model.imported, model.installed) == ("toy/My-voice-2", "v0", True, True)
    (folder / "weights.bin").unlink()
    assert tts.speak("Hi.", model=model.id).samples.any()
    assert model.id in [listed.id for listed in tts.models.list()]


def test_a_different_model_is_replaced_only_when_asked(folder, tts, refusal, home):
    tts.models.import_from(folder, id="toy/mine")
    tts.models.import_from(folder, id="toy/mine")
    (folder / "weights.bin").write_text("second")
    assert "--replace" in refusal(tts.models.import_from, folder, id="toy/mine").hint
    tts.models.import_from(folder, id="mine", replace=True)
    assert (home / "models/toy/mine/weights.bin").read_text() == "second"


def test_what_is_no_whole_model_is_refused(folder, tts, refusal, tmp_path):
    for model_id in ("toy/../x", "piper/x", "toy/"):
        assert "id" in refusal(tts.models.import_from, folder, id=model_id).message
    assert "does not exist" in refusal(tts.models.import_from, tmp_path / "absent").message
    (folder / "weights.bin").unlink()
    assert "*.bin" in refusal(tts.models.import_from, folder).message
    (folder / "config.json").write_text("[")
    assert "No engine" in refusal(tts.models.import_from, folder).message


def test_a_model_can_be_removed_after_its_engine(folder, installed, tts, refusal, home):
    tts.models.import_from(folder, id="toy/mine")
    installed.clear()
    for outside in ("toy/..", "../models", "toy/", "_locks/toy"):
        refusal(Mizuoto().models.remove, outside)
    Mizuoto().models.remove("toy/mine")
    assert list((home / "models/toy").iterdir()) == []


def test_format_1_opens_and_weights_of_another_version_say_so(folder, tts, refusal, home):
    (stored := home / "models/toy/old").mkdir(parents=True)
    receipt = {"format": 1, "files": [], "pins": None, "variant": "v0", "weights_version": "a", "traits": {}}
    (stored / ".mizuoto-model.json").write_text(json.dumps(receipt))
    assert tts.models.get("toy/old").installed
    (stored / ".mizuoto-model.json").write_text(json.dumps(receipt | {"weights_version": "b"}))
    assert "weights version 'b'" in refusal(tts.speak, "Hi.", model="toy/old").message
