"""Our OmniVoice trainer as a worker. `training_upstream` answers the same calls."""

import sys
from pathlib import Path
from typing import Any

import soundfile
import torch
from safetensors.torch import save_file

from mizuoto.core import Mizuoto
from mizuoto.core.inference import LoadSpec, RequestContext
from mizuoto.core.inference.training import Launch
from mizuoto.engines.omnivoice.loaded import LoadedOmniVoice
from mizuoto.engines.omnivoice.train.recipe import Utterance
from mizuoto.engines.omnivoice.train.tuning import encode_recording, objective_for
from mizuoto.training.group import Group
from mizuoto.training.learner import Learner
from mizuoto.training.settings import LoopSettings
from parity.serving import serve

_CPU = torch.device("cpu")


class Native:
    def __init__(self, folder: Path) -> None:
        self.spec = LoadSpec(model_id="omnivoice/parity", model_dir=folder, variant="v0")

    def prepare(self, case: dict[str, Any]) -> object:
        utterances = [
            Utterance(
                codes=torch.tensor(row["codes"]),
                text=row["text"],
                pinyin=row.get("text_pinyin"),
                language=row.get("language_id"),
                instruct=row.get("instruct"),
            )
            for row in case["rows"]
        ]
        loaded = LoadedOmniVoice(self.spec, RequestContext())
        objective = objective_for(loaded, self.spec.model_dir, case["method"], case["params"], utterances)
        self.settings = LoopSettings.of(case["params"])
        self.learner = Learner(objective, self.settings, Group(_CPU, Launch()))
        self.weights = {name: value for name, value in loaded.model.named_parameters() if value.requires_grad}
        self.batch = objective.draw(range(len(utterances)), case["seed"])
        return [[item.exercise.ids, item.exercise.masked.tolist()] for item in self.batch]

    def store_adapters(self, path: str) -> None:
        """With both halves random: at its usual start of zero, one half would give the other no gradient."""
        generator = torch.Generator().manual_seed(0)
        for weight in self.weights.values():
            weight.data.normal_(std=0.02, generator=generator)
        save_file({name: weight.data for name, weight in self.weights.items()}, path)

    def step(self, gradients_path: str | None = None) -> float:
        loss = self.learner.measure([self.batch])
        if gradients_path:
            gradients = {name: value.grad for name, value in self.weights.items() if value.grad is not None}
            save_file(gradients, gradients_path)
        self.learner.clip()
        self.learner.update(self.settings.learning_rate)
        return loss

    @torch.no_grad()
    def encode(self, path: str) -> object:
        channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
        codec = LoadedOmniVoice(self.spec, RequestContext()).codec
        return encode_recording(codec, _CPU, torch.from_numpy(channels.mean(axis=1)), rate).tolist()


def train(home: str, data: str, base: str, method: str, params: dict[str, Any]) -> None:
    with Mizuoto(home=home, device="cpu") as tts:
        tts.train(data, base=base, method=method, id="tuned", params=params)


if __name__ == "__main__":
    native = Native(Path(sys.argv[1]))
    serve({"train": train} | {name: getattr(native, name) for name in ("prepare", "store_adapters", "step", "encode")})
