import sys
import types

import numpy as np
import pytest

from mizuoto.core.inference import AudioChunk
from mizuoto.core.inference.training import Trainer

METHODS = """
[variants.v0.detect]
file = "toy.json"

[training.light.params]
steps = { default = 3, min = 1 }
learning_rate = { default = 0.1, min = 0.0, exclusive_min = true }
min_clip_seconds = { default = 0.5 }
max_clip_seconds = { default = 4.0 }

[training.heavy.params]
steps = { default = 3, min = 1 }
"""


@pytest.fixture
def trainer(toy, tts, tmp_path, monkeypatch):
    """Installs a trainable engine and the model toy/base. `fail` is raised once a checkpoint is written."""
    record = types.SimpleNamespace(tasks=[], resumed=[], fail=None)

    class Counting(Trainer):
        def train(self, task, runtime, ctx):
            record.tasks.append(task)
            record.resumed.append(task.checkpoint.exists())
            losses = [1 / step for step in range(1, task.params["steps"] + 1)]
            if not task.launch.leads:
                return losses
            task.checkpoint.write_text("state")
            (task.output_dir / "weights.bin").write_text(f"tuned for {len(losses)}")
            if record.fail:
                raise record.fail
            for step, loss in enumerate(losses, 1):
                ctx.check_cancel()
                task.on_step(step, loss)
            task.on_preview(len(losses), AudioChunk(np.full(800, 0.1, np.float32), 16000))
            return losses

    monkeypatch.setitem(sys.modules, "toy_training", types.SimpleNamespace(Counting=Counting))
    licence = 'notice = "Made with Toy."\ntrains_others = false'
    engine = toy(licence=licence, variant='capabilities = ["auto_voice"]\nweights_version = "w1"', rest=METHODS)
    engine.engine.TRAINER = "toy_training:Counting"
    base = tmp_path / "base"
    (base / "codec").mkdir(parents=True)
    for name in ("toy.json", "weights.bin", "codec/LICENSE"):
        (base / name).write_text(f"base {name}")
    tts.models.import_from(base, id="toy/base")
    return record


@pytest.fixture
def data(clip, tmp_path):
    """A folder of two good clips."""
    (tmp_path / "data").mkdir()
    for name, seconds in (("a", 1.0), ("b", 2.5)):
        clip(f"data/{name}.wav", seconds)
        (tmp_path / f"data/{name}.txt").write_text(f"Words of {name}.\n")
    return tmp_path / "data"


@pytest.fixture
def train(tts, trainer, data):
    return lambda source=data, **options: tts.train(source, **{"base": "toy/base", "id": "toy/mine", **options})
