import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mizuoto.core import Mizuoto
from mizuoto.core.cli.main import run
from mizuoto.core.inference import LoadSpec, Reference, RequestContext, SynthesisTask, Voice, get_engine, get_runtime

GOLDENS = Path(__file__).parent / "goldens"


class Case:
    """One call of upstream, and what it gave."""

    def __init__(self, arguments):
        self.name, self.text, self.seed = arguments["name"], arguments["text"], arguments["seed"]
        self.expect = arguments["expect"]
        self.clips = [GOLDENS / name for name in arguments["prompt_audio"] or ()]
        self.transcripts = arguments["prompt_text"] or []
        self.params = {name: arguments[name] for name in ("temperature", "top_p", "top_k", "max_new_tokens")}
        self.options = {"chunk_length": arguments["chunk_length"]}

    def __getitem__(self, name):
        with np.load(GOLDENS / f"{self.name}.npz") as arrays:
            return arrays[name]

    @property
    def voice(self):
        return Voice(references=tuple(map(Reference, self.clips, self.transcripts)))

    @property
    def task(self):
        return SynthesisTask(text=self.text, voice=self.voice, params=self.params, options=self.options, raw=True)


CASES = {case["name"]: Case(case) for case in json.loads((GOLDENS / "cases.json").read_bytes())}


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        metafunc.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """The tiny model gains nothing from more, and on a busy machine they wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def cases():
    return CASES


@pytest.fixture(scope="session")
def goldens():
    return GOLDENS


@pytest.fixture
def model_copy(tmp_path):
    return Path(shutil.copytree(GOLDENS / "model", tmp_path / "model"))


@pytest.fixture(scope="session")
def context():
    """Makes a RequestContext that draws from torch."""
    return lambda seed=0, **hooks: RequestContext(seed, make_generator=get_runtime("torch").generator, **hooks)


@pytest.fixture(scope="session")
def load(context):
    def load(folder=GOLDENS / "model", **more):
        spec = LoadSpec(model_id="fishspeech/tiny", model_dir=folder, variant="s2", **more)
        return get_engine("fishspeech").load(spec, get_runtime("torch"), context())

    return load


@pytest.fixture(scope="session")
def loaded(load):
    return load()


@pytest.fixture(scope="session")
def codes_of(context):
    """The codes that a loaded model gives for a task, (codebooks, frames)."""

    def codes_of(loaded, task, seed=0, **hooks):
        return torch.stack(list(loaded.speech_codes(task, context(seed, **hooks))), dim=1).numpy()

    return codes_of


@pytest.fixture
def prompts(monkeypatch):
    """Every prompt that the model is asked to answer."""
    from mizuoto_fishspeech.generation import FrameGenerator

    seen, frames = [], FrameGenerator.frames

    def recording(self, prompt, *arguments, **more):
        seen.append(prompt)
        return frames(self, prompt, *arguments, **more)

    monkeypatch.setattr(FrameGenerator, "frames", recording)
    return seen


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `mizuoto`, offline and in a home of its own. Returns its status and what it printed."""
    for name in [name for name in os.environ if name.startswith("MIZUOTO_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MIZUOTO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def command(*arguments):
        capsys.readouterr()
        return run([str(argument) for argument in arguments]), capsys.readouterr()

    return command


@pytest.fixture
def unaccepted(command):
    """A client whose home holds the tiny model, as fishspeech/tiny."""
    assert command("model", "import", GOLDENS / "model", "--id", "fishspeech/tiny")[0] == 0
    with Mizuoto(device="cpu", dtype="float32") as client:
        yield client


@pytest.fixture
def tts(unaccepted, command):
    assert command("licence", "accept", "fishspeech", "--yes")[0] == 0
    return unaccepted
