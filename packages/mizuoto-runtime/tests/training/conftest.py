from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from torch import nn

from mizuoto.core.inference import LoadSpec, RequestContext
from mizuoto.core.inference.training import Launch, TrainingTask
from mizuoto.training.group import Group
from mizuoto.training.loop import fit
from mizuoto.training.objective import Objective


@dataclass
class Points:
    x: torch.Tensor
    share: float

    def __len__(self):
        return len(self.x)


class Regression(Objective):
    """Learns to reverse and double a vector, from points that each batch draws anew."""

    lengths = (5, 9, 3, 7, 4)

    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 4))
        generator = torch.Generator().manual_seed(0)
        for weight in self.parameters():
            weight.data.normal_(std=0.3, generator=generator)
        #: The tokens and the output's type of each pass, and how often the network has run.
        self.passes, self.runs = [], []
        self.net[0].register_forward_hook(lambda *_: self.runs.append(1))
        self.spoil = lambda loss: loss

    def draw(self, indices, seed):
        generator, total = torch.Generator().manual_seed(seed), sum(self.lengths[index] for index in indices)
        return [Points(torch.randn(self.lengths[index], 4, generator=generator), 1 / total) for index in indices]

    def forward(self, items):
        x = torch.cat([item.x for item in items])
        output = self.net(x)
        self.passes.append((len(x), output.dtype))
        return self.spoil((output.float() - 2 * x.flip(1)).square().sum() * items[0].share)

    def blocks(self):
        return [self.net]

    def weights(self):
        return torch.cat([weight.detach().flatten() for weight in self.parameters()])


@pytest.fixture
def regression():
    return Regression


@pytest.fixture
def alone():
    return Group(torch.device("cpu"), Launch())


@pytest.fixture
def train(tmp_path, alone):
    """Runs the loop in tmp_path/folder. Gives the objective, with its `losses`."""

    def train(objective=None, folder="run", *, ctx=None, preview=None, hooks=None, **params):
        objective = objective or Regression()
        task = TrainingTask(
            spec=LoadSpec(model_id="toy/base", model_dir=Path(), variant="v0"),
            method="full",
            params={"steps": 12, "learning_rate": 0.05, "batch_tokens": 16, "save_steps": 4, **params},
            examples=[],
            output_dir=tmp_path / folder / "out",
            checkpoint=tmp_path / folder / "checkpoint.safetensors",
            loss_curve=tmp_path / folder / "loss.png",
            cache_dir=tmp_path / "cache",
            preview_text="Hello.",
            **(hooks or {}),
        )
        objective.losses = fit(objective, task, alone, ctx or RequestContext(), preview)
        return objective

    return train
