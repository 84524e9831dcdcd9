import json
import threading

import pytest

from mizuoto.core import RequestError, read_origins
from mizuoto.core.inference import EngineError


def files_of(folder):
    paths = [path for path in folder.rglob("[!.]*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


@pytest.fixture
def unfinished(train, trainer, refusal, home):
    """A run that has failed after its first checkpoint."""
    trainer.fail = EngineError("It diverged.")
    assert refusal(train).message == "It diverged."
    trainer.fail = None
    return home / "training/toy/mine/checkpoint.safetensors"


def test_the_result_is_an_ordinary_model_with_its_bases_terms(train, trainer, tts, home):
    base = files_of(home / "models/toy/base")
    result = train(id="mine", params={"steps": "2"})
    assert (result.model, result.method, result.losses) == ("toy/mine", "light", (1, 0.5))
    assert trainer.tasks[0].params == {"steps": 2, "learning_rate": 0.1, "min_clip_seconds": 0.5, "max_clip_seconds": 4}
    assert trainer.tasks[0].preview_text == "Words of b."
    assert files_of(result.path) == {**base, "weights.bin": "tuned for 2"}
    assert files_of(home / "models/toy/base") == base
    assert json.loads((result.path / ".mizuoto-model.json").read_text())["weights_version"] == "w1"
    assert tts.models.verify("toy/mine").id in [model.id for model in tts.models.list()]
    assert tts.speak("Hello.", model="toy/mine").notices == result.notices == ("Made with Toy.",)
    (origin,) = read_origins(*result.previews)
    assert (origin.model, origin.trains_others) == ("toy/mine", False)
    assert not trainer.tasks[0].checkpoint.exists()
    assert train(base="toy/mine", id="toy/further").base == "toy/mine"


def test_the_shards_of_a_file_that_was_written_whole_are_left_behind(train, tts, tmp_path):
    (tmp_path / "base/weights.bin").rename(tmp_path / "base/one.bin")
    (tmp_path / "base/weights.bin.index.json").write_text('{"weight_map": {"w": "one.bin"}}')
    tts.models.import_from(tmp_path / "base", id="toy/sharded")
    assert sorted(files_of(train(base="toy/sharded").path)) == ["codec/LICENSE", "toy.json", "weights.bin"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "lihgt"}, "Did you mean 'light'?"),
        ({"params": {"step": 3}}, "Did you mean 'steps'?"),
        ({"params": {"steps": 0}}, "steps cannot be 0"),
        ({"params": {"learning_rate": "nan"}}, "learning_rate cannot be 'nan'"),
        ({"method": "heavy", "params": {"learning_rate": 1}}, "heavy has no param 'learning_rate'"),
        ({"params": [1]}, "params cannot be [1]"),
        ({"id": "other/mine"}, "--id toy/NAME"),
        ({"id": "toy/../up"}, "--id toy/NAME"),
        ({"id": "toy/Default"}, "published model"),
        ({"id": "toy/base", "replace": True}, "is the base"),
        ({"base": "dummy/default"}, "cannot be fine-tuned. These can: omnivoice/omnivoice, toy/default"),
        ({"base": None}, "base cannot be None"),
        ({"language": "Elvish"}, "Unknown language"),
        ({"preview": " "}, "preview cannot be"),
        ({"resume": True, "restart": True}, "together"),
        ({"skipbad": True}, "Did you mean 'skip_bad'?"),
    ],
)
def test_a_bad_request_is_refused_before_the_data_is_read(train, refusal, options, words):
    error = refusal(train, "nowhere", **options)
    assert isinstance(error, RequestError)
    assert words in str(error)


def test_a_gated_base_needs_its_licence_accepted(train, refusal):
    assert refusal(train, base="fishspeech/s2-pro").code == "licence_not_accepted"


def test_a_failed_run_leaves_a_checkpoint_and_no_model(unfinished, train, trainer, tts, home):
    assert unfinished.exists()
    assert "toy/mine" not in [model.id for model in tts.models.list()]
    assert not list((home / "models/_partial/toy").iterdir())
    assert train().losses
    assert trainer.resumed == [False, True]


@pytest.mark.parametrize(("choice", "resumed"), [("resume", True), ("restart", False)])
def test_a_changed_run_asks_what_to_do_with_the_checkpoint(unfinished, train, trainer, data, refusal, choice, resumed):
    (data / "a.txt").write_text("Corrected.")
    error = refusal(train, params={"learning_rate": 0.2})
    assert "another data set, learning_rate=0.1" in error.message
    assert f"--{choice}" in error.hint
    assert unfinished.exists()
    train(params={"learning_rate": 0.2}, **{choice: True})
    assert trainer.resumed == [False, resumed]


def test_a_checkpoint_of_another_method_cannot_be_resumed(unfinished, train, refusal):
    assert "--resume" not in refusal(train, method="heavy", resume=True).hint


def test_a_model_is_replaced_only_on_request_and_only_by_a_finished_one(train, trainer, refusal):
    first = train()
    again = train()
    assert (again.losses, len(trainer.tasks)) == (first.losses, 1)
    assert "already trained" in again.warnings[0]
    assert "--replace" in refusal(train, params={"steps": 5}).hint
    trainer.fail = MemoryError()
    assert refusal(train, params={"steps": 5}, replace=True).code == "out_of_memory"
    assert files_of(first.path)["weights.bin"] == "tuned for 3"
    trainer.fail = None
    second = train(params={"steps": 5}, replace=True)
    assert files_of(first.path)["weights.bin"] == "tuned for 5"
    assert [path.name for path in second.previews] == ["preview-000005.wav"]


def test_two_runs_cannot_share_an_id(train, refusal):
    errors = []
    train(on_progress=lambda progress: progress.stage == "loading" and errors.append(refusal(train)))
    assert [error.message for error in errors] == ["Another process is making toy/mine."]


def test_a_run_can_be_cancelled(train, refusal):
    cancel = threading.Event()
    error = refusal(train, cancel=cancel, on_progress=lambda progress: progress.stage == "training" and cancel.set())
    assert error.code == "cancelled"


def test_the_command_shows_the_loss_and_prints_one_json_value(cli, trainer, data, home):
    outcome = cli(
        "train", data, "--base", "toy/base", "--method", "light", "--id", "toy/mine", "-p", "steps=4", "--json"
    )
    assert outcome.status == 0
    assert (outcome.json["model"], outcome.json["path"]) == ("toy/mine", str(home / "models/toy/mine"))
    assert outcome.json["losses"] == [1, 1 / 2, 1 / 3, 1 / 4]
    assert "4/4" in outcome.err
    assert "loss 0.2500" in outcome.err


def test_the_command_checks_data_and_lists_params(cli, trainer, data):
    command = ("train", data, "--base", "toy/base", "--id", "toy/mine")
    assert cli(*command, "--check").out.startswith("2 clips (3.5 s) can be trained on.")
    (data / "b.wav").write_text("Not audio.")
    assert cli(*command, "--check", "--skip-bad").err.count("Warning: Left out: ") == 1
    assert cli(*command, "-p", "steps=many").status == 2
    assert not trainer.tasks
    assert "[light: 0.1]" in cli("train", "--help").out


def test_only_the_leader_prints_and_writes(cli, trainer, data, home, monkeypatch):
    for name, value in {"RANK": "1", "WORLD_SIZE": "2", "LOCAL_RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    outcome = cli("train", data, "--base", "toy/base", "--id", "toy/mine", "--json")
    assert (outcome.status, outcome.out, outcome.err) == (0, "", "")
    assert (trainer.tasks[0].launch.rank, trainer.tasks[0].launch.world_size) == (1, 2)
    assert not (home / "training").exists()
    assert not (home / "models/toy/mine").exists()
