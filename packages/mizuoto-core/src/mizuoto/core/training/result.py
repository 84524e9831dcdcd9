"""What training gives back."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    model: str
    #: The model's folder. None with `check_only`.
    path: Path | None
    #: One for each step, those before a resumption included.
    losses: tuple[float, ...] = field(repr=False)
    base: str
    method: str
    #: How many clips were trained on, and their length in all.
    clips: int
    seconds: float
    loss_curve: Path | None
    previews: tuple[Path, ...]
    warnings: tuple[str, ...]
    #: What the base's licence asks to have shown. It holds for the tuned model too.
    notices: tuple[str, ...]
