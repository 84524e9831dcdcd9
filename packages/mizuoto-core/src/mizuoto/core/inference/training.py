"""The trainer's half of the engine contract. Core has checked the data, and every value against the manifest."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mizuoto.core.inference.context import RequestContext
from mizuoto.core.inference.engine import Runtime
from mizuoto.core.inference.tasks import AudioChunk, LoadSpec

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["Example", "Launch", "Trainer", "TrainingTask"]


@dataclass(frozen=True, kw_only=True)
class Example:
    """One recording, and what is said in it."""

    #: A SHA-256 of the audio, by which to keep what is derived from it.
    digest: str
    #: Decodes it, to mono samples and their rate.
    read: Callable[[], tuple[NDArray[np.float32], int]]
    text: str
    #: A code as the manifest spells it.
    language: str | None = None
    #: The other text fields of a JSON Lines row.
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Launch:
    """This process's place among those that train together."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0

    @classmethod
    def from_environment(cls) -> Self:
        """As `torchrun` describes it. Without a launcher, the only process."""
        values = [os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")]
        return cls(*map(int, values)) if all(map(str.isdecimal, values)) else cls()

    @property
    def leads(self) -> bool:
        """Only the leader writes checkpoints, previews and weights."""
        return self.rank == 0


@dataclass(frozen=True, kw_only=True)
class TrainingTask:
    #: The base model, whose files must not be changed.
    spec: LoadSpec
    #: A key of the manifest's `[training]`.
    method: str
    #: That method's params. One with no value and no default is left out.
    params: Mapping[str, Any]
    examples: Sequence[Example]
    #: An empty folder for the files that change. Core adds the base's other files.
    output_dir: Path
    #: A file to write whole or not at all. If it is there at the start, the run carries on from it.
    checkpoint: Path
    #: Where to draw the losses, as a PNG.
    loss_curve: Path
    #: For what is derived from a recording with this base and engine `VERSION`. Other processes may be using it too.
    cache_dir: Path
    preview_text: str
    launch: Launch = Launch()
    #: Call it after each step, with its number (from 1) and its loss.
    on_step: Callable[[int, float], object] = lambda step, loss: None
    #: Call it at each save, with the step and `preview_text` as the model then speaks it.
    on_preview: Callable[[int, AudioChunk], object] = lambda step, audio: None


class Trainer(ABC):
    """What an engine's `TRAINER` names. Its module must import without torch."""

    @abstractmethod
    def train(self, task: TrainingTask, runtime: Runtime, ctx: RequestContext) -> Sequence[float]:
        """Write the tuned files, and return every step's loss, those before a resumption included."""
