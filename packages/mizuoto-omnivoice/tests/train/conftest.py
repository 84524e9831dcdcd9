import shutil

import pytest
import torch

from mizuoto.core import Mizuoto

TEXTS = {"ref_loud": "Rain fell all night.", "ref_quiet": "你好，世界。", "ref_stereo": "Oh [sigh] bring two cups."}


@pytest.fixture(autouse=True)
def one_thread():
    """The tiny model gains nothing from more, and on a busy machine they wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def client(tmp_path, goldens):
    """A home of its own, with the tiny model."""
    with Mizuoto(home=tmp_path / "home", device="cpu") as tts:
        tts.models.import_from(goldens / "model", id="omnivoice/tiny")
        yield tts


@pytest.fixture
def data(tmp_path, goldens):
    (tmp_path / "data").mkdir()
    for name, text in TEXTS.items():
        shutil.copy(goldens / f"{name}.wav", tmp_path / "data")
        (tmp_path / f"data/{name}.txt").write_text(text, encoding="utf-8")
    return tmp_path / "data"


@pytest.fixture
def tune(client, data):
    def tune(method, name="mine", source=data, **params):
        params = {"learning_rate": 0.003, "preview_steps": 0, **params}
        return client.train(source, base="omnivoice/tiny", method=method, id=f"omnivoice/{name}", params=params)

    return tune
