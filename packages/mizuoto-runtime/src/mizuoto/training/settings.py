"""The loop's hyper-parameters, under the names that a manifest gives them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

__all__ = ["LoopSettings"]


@dataclass(frozen=True, kw_only=True)
class LoopSettings:
    steps: int
    learning_rate: float
    warmup_ratio: float = 0.01
    #: "cosine" or "constant"
    lr_scheduler_type: str = "cosine"
    weight_decay: float = 0.01
    #: 0 clips nothing.
    max_grad_norm: float = 1.0
    seed: int = 42
    batch_tokens: int = 8192
    gradient_accumulation_steps: int = 1
    #: A batch goes through the model this many tokens at a time, which bounds memory and changes only rounding.
    micro_batch_tokens: int = 768
    #: None means only as far as an example that is longer than `micro_batch_tokens` needs.
    gradient_checkpointing: bool | None = None
    #: "auto", "no", "bf16" or "fp16"
    mixed_precision: str = "auto"
    save_steps: int = 500
    save_minutes: float = 15.0

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        return cls(**{field.name: params[field.name] for field in fields(cls) if field.name in params})

    def recomputed_share(self, tokens: int) -> float:
        """The share of the blocks whose activations are not kept, in a pass of this many tokens."""
        if self.gradient_checkpointing is None:
            return max(0.0, 1 - self.micro_batch_tokens / tokens)
        return float(self.gradient_checkpointing)

    def rate_at(self, done: int) -> float:
        """The learning rate after `done` steps. It is never zero, so that every step counts."""
        warmup = math.ceil(self.steps * self.warmup_ratio)
        if done < warmup:
            return self.learning_rate * (done + 1) / warmup
        if self.lr_scheduler_type == "constant":
            return self.learning_rate
        return self.learning_rate * (1 + math.cos(math.pi * (done - warmup) / (self.steps - warmup))) / 2
