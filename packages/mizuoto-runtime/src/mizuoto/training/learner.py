"""One step of training: gradients over some batches, and then AdamW."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from mizuoto.training.batches import grouped
from mizuoto.training.group import Group
from mizuoto.training.objective import Objective
from mizuoto.training.settings import LoopSettings

__all__ = ["Learner"]

_PRECISIONS = {"no": None, "bf16": torch.bfloat16, "fp16": torch.float16}


class Learner:
    """The weights stay in float32. With mixed precision, only the computation is narrower."""

    def __init__(self, objective: Objective[Any], settings: LoopSettings, group: Group) -> None:
        self._objective = objective.to(group.device).train()
        self._settings = settings
        self._group = group
        self._weights = {name: weight for name, weight in objective.named_parameters() if weight.requires_grad}
        self._optimizer = torch.optim.AdamW(self._weights.values(), weight_decay=settings.weight_decay, fused=True)
        for weight in self._weights.values():
            weight.data = weight.data.clone()  # it may be mapped from the base model's file
            # Made now, and not at the first step, so that a checkpoint has something to fill.
            moments = {"exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
            self._optimizer.state[weight] = {"step": weight.new_zeros((), dtype=torch.float32), **moments}
        for buffer in objective.buffers():
            buffer.data = buffer.data.clone()  # or it would keep that whole file in memory
        self._precision = _precision(settings.mixed_precision, group.device)
        self.scaler = torch.amp.GradScaler(group.device.type, enabled=self._precision == torch.float16)
        self._parallel = None
        if group.size > 1:
            # Looking for unused parameters also keeps DDP from regrouping its buckets after its first step, which
            # would make a resumed run round differently.
            self._parallel = DistributedDataParallel(
                objective, find_unused_parameters=True, gradient_as_bucket_view=True
            )

    def tensors(self) -> dict[str, Tensor]:
        """The weights in training and the optimiser's state: the tensors themselves, not copies."""
        return {
            f"{kind}/{name}": tensor
            for name, weight in self._weights.items()
            for kind, tensor in {"weight": weight.detach(), **self._optimizer.state[weight]}.items()
        }

    def measure(self, batches: Sequence[Sequence[Any]], check_cancel: Callable[[], None] = lambda: None) -> float:
        """The mean loss over every process's batches. It leaves its gradient, unless gradients are switched off."""
        passes = [items for batch in batches for items in grouped(batch, len, self._settings.micro_batch_tokens)]
        learning = torch.is_grad_enabled()
        parallel = self._parallel if learning else None
        total = torch.zeros((), device=self._group.device)
        for items in passes:
            check_cancel()
            with parallel.no_sync() if parallel and items is not passes[-1] else nullcontext():
                loss = self._forward(parallel or self._objective, items) / len(batches)
                if learning:
                    self.scaler.scale(loss).backward()
            total += loss.detach()
        return self._group.total(total).item() / self._group.size

    def clip(self) -> bool:
        """Bound the gradient, and say whether it is sound. In float16 an overflow is: the scaler skips that step."""
        self.scaler.unscale_(self._optimizer)
        norm = nn.utils.clip_grad_norm_(self._weights.values(), self._settings.max_grad_norm or torch.inf)
        return self.scaler.is_enabled() or bool(norm.isfinite())

    def update(self, rate: float) -> None:
        self._optimizer.param_groups[0]["lr"] = rate
        self.scaler.step(self._optimizer)
        self.scaler.update()
        self._optimizer.zero_grad()

    def _forward(self, module: nn.Module, items: Sequence[Any]) -> Tensor:
        blocks, share = list(self._objective.blocks()), self._settings.recomputed_share(sum(map(len, items)))
        autocast = torch.autocast(self._group.device.type, self._precision) if self._precision else nullcontext()
        with autocast, _recomputing(blocks[: math.ceil(share * len(blocks))]):
            loss: Tensor = module(items)
        return loss


def _precision(name: str, device: torch.device) -> torch.dtype | None:
    if name != "auto":
        return _PRECISIONS[name]
    if device.type != "cuda":
        return None
    with torch.cuda.device(device):
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


@contextmanager
def _recomputing(blocks: Sequence[nn.Module]) -> Iterator[None]:
    """Keep only the blocks' inputs, and run them again on the way back."""
    for block in blocks:
        block.forward = partial(checkpoint, block.forward, use_reentrant=False)
    try:
        yield
    finally:
        for block in blocks:
            del block.forward
