"""All that a run needs to carry on, in one safetensors file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from mizuoto.core import codes
from mizuoto.core.inference import EngineError
from mizuoto.training.files import save_tensors
from mizuoto.training.group import Group
from mizuoto.training.learner import Learner

_FORMAT = 1


def save_checkpoint(path: Path, learner: Learner, losses: Sequence[float]) -> None:
    record = {"format": torch.tensor(_FORMAT), "losses": torch.tensor(losses, dtype=torch.float64)}
    save_tensors({**learner.tensors(), **record, "scaler": _scaler_state(learner)}, path)


def resume(path: Path, learner: Learner, group: Group) -> list[float]:
    """Give every process the state in the leader's checkpoint, if it has one. Returns the losses so far."""
    scaler, tensors = _scaler_state(learner), learner.tensors()
    losses = torch.zeros(0, dtype=torch.float64)
    if group.launch.leads and path.exists():
        losses = _fill(path, {**tensors, "scaler": scaler})
    steps = int(group.total(torch.tensor(len(losses))))
    if not steps:
        return []
    group.follow_leader([losses.resize_(steps), scaler, *tensors.values()])
    scale, clean_steps = scaler.tolist()
    if scale:
        learner.scaler.load_state_dict(
            {**learner.scaler.state_dict(), "scale": scale, "_growth_tracker": int(clean_steps)}
        )
    return losses.tolist()


def _scaler_state(learner: Learner) -> Tensor:
    """Zeros where the precision needs no scaling."""
    state = learner.scaler.state_dict()
    return torch.tensor([state.get("scale", 0), state.get("_growth_tracker", 0)], dtype=torch.float64)


def _fill(path: Path, tensors: Mapping[str, Tensor]) -> Tensor:
    try:
        stored = load_file(path)
        version = int(stored.pop("format"))
        if version > _FORMAT:
            message = f"{path} has format {version}, and this release reads formats up to {_FORMAT}."
            raise EngineError(message, {"hint": "Upgrade Mizuoto."}, codes.STORAGE_FAILED)
        losses = stored.pop("losses").clone()
    except (OSError, SafetensorError, KeyError) as error:
        raise _unusable(f"The checkpoint {path} is damaged: {error}.") from error
    for name in sorted(tensors.keys() | stored.keys()):
        if name not in tensors or name not in stored or stored[name].shape != tensors[name].shape:
            raise _unusable(f"The checkpoint {path} is of a model with other weights in training, such as {name}.")
    for name, tensor in tensors.items():
        tensor.copy_(stored[name])
    return losses


def _unusable(message: str) -> EngineError:
    return EngineError(message, {"hint": "Add --restart to begin again."}, codes.INVALID_INPUT)
