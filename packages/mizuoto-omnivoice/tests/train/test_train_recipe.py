"""Against upstream 0.2.1's figures, which `tools/dev.py parity training --write-golden` stores."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

from mizuoto.core.engines.registry import EngineRegistry
from mizuoto.core.inference.training import Launch
from mizuoto.engines.omnivoice.train.recipe import Utterance
from mizuoto.engines.omnivoice.train.tuning import encode_recording, objective_for
from mizuoto.training.group import Group
from mizuoto.training.learner import Learner
from mizuoto.training.settings import LoopSettings

with np.load(Path(__file__).with_name("upstream.npz")) as stored:
    GRADIENTS = dict(stored)
UPSTREAM = json.loads(GRADIENTS.pop("record").item())
CPU = torch.device("cpu")


@pytest.fixture
def step(load, goldens):
    """Measures upstream's batch. Gives the model, the batch and its loss."""

    def step(method="full", **changed):
        settings = EngineRegistry().manifest("omnivoice").training[method].params
        params = {name: setting.default for name, setting in settings.items()} | UPSTREAM["params"] | changed
        utterances = [
            Utterance(
                codes=torch.tensor(row["codes"]),
                text=row["text"],
                pinyin=row.get("text_pinyin"),
                language=row.get("language_id"),
                instruct=row.get("instruct"),
            )
            for row in UPSTREAM["rows"] * 2
        ]
        objective = objective_for(load(), goldens / "model", method, params, utterances)
        batch = objective.draw(range(len(utterances)), UPSTREAM["seed"])
        loss = Learner(objective, LoopSettings.of(params), Group(CPU, Launch())).measure([batch])
        return objective.model, batch, loss

    return step


@torch.no_grad()
def test_recordings_become_upstreams_codes(loaded, goldens):
    for clip, row in zip(UPSTREAM["clips"], UPSTREAM["rows"], strict=True):
        channels, rate = soundfile.read(goldens / clip, dtype="float32", always_2d=True)
        assert encode_recording(loaded.codec, CPU, torch.from_numpy(channels.mean(1)), rate).tolist() == row["codes"]


@pytest.mark.parametrize("changed", [{}, {"micro_batch_tokens": 100}, {"gradient_checkpointing": True}])
def test_the_batch_its_loss_and_its_gradients_are_upstreams(step, changed):
    model, batch, loss = step(**changed)
    assert [[item.exercise.ids, item.exercise.masked.tolist()] for item in batch] == UPSTREAM["batch"]
    assert loss == pytest.approx(UPSTREAM["loss"], abs=1e-5)
    gradients = {name: weight.grad for name, weight in model.named_parameters()}
    assert gradients.keys() == GRADIENTS.keys()
    for name, gradient in gradients.items():
        sketch = gradient if gradient.ndim == 1 else gradient @ torch.arange(gradient.shape[1]).cos()
        np.testing.assert_allclose(sketch, GRADIENTS[name], rtol=0, atol=1e-5, err_msg=name)


def test_mixed_precision_stays_near_it(step):
    loss = step(mixed_precision="bf16")[2]
    assert 1e-5 < abs(loss - UPSTREAM["loss"]) < 0.05


@pytest.mark.parametrize("method", ["full", "lora"])
def test_a_batch_with_no_text_and_nothing_masked_has_no_loss(step, method):
    model, _, loss = step(method, drop_cond_ratio=1.0, mask_ratio_max=0.0)
    assert loss == 0
    assert not any(weight.grad.any() for weight in model.parameters() if weight.requires_grad)


def test_the_defaults_are_upstreams_for_fine_tuning():
    ratios = {"drop_cond": 0.1, "language": 0.8, "instruct": 0, "only_instruct": 0, "use_pinyin": 0, "warmup": 0.01}
    wanted = {f"{name}_ratio": value for name, value in ratios.items()}
    wanted |= {"prompt_ratio_min": 0, "prompt_ratio_max": 0.3, "mask_ratio_min": 0, "mask_ratio_max": 1}
    for method in EngineRegistry().manifest("omnivoice").training.values():
        assert {name: method.params[name].default for name in wanted} == wanted
