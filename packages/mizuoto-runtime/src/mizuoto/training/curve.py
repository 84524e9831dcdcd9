"""The losses as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mizuoto.training.files import drafting

#: Drawn at twice the size and then reduced, which smooths the lines.
_SIZE = (1800, 1000)
_LEFT, _TOP, _RIGHT, _BOTTOM = 150, 90, 1730, 880
_INK, _GRID, _EACH, _MEAN = "#333333", "#e6e6e6", "#a9c7e8", "#14508c"


def draw_curve(losses: Sequence[float], path: Path) -> None:
    """Each step's loss and a running mean, since random masks and batches make single steps noisy."""
    values, steps = np.array(losses), np.arange(1, len(losses) + 1)
    window = max(1, len(values) // 20)
    sums = np.concatenate([[0], values.cumsum()])
    means = (sums[steps] - sums[np.maximum(steps - window, 0)]) / np.minimum(steps, window)
    x_ticks, y_ticks = _ticks(0, max(len(values), 5)), _ticks(values.min(), values.max())

    def x_of(step: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * step / x_ticks[-1]

    def y_of(loss: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (loss - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])

    image = Image.new("RGB", _SIZE, "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(28)
    for tick in x_ticks:
        pen.line([(x_of(tick), _TOP), (x_of(tick), _BOTTOM)], _GRID, 2)
        pen.text((x_of(tick), _BOTTOM + 30), f"{tick:,.0f}", _INK, font, "mm")
    for tick in y_ticks:
        pen.line([(_LEFT, y_of(tick)), (_RIGHT, y_of(tick))], _GRID, 2)
        pen.text((_LEFT - 15, y_of(tick)), f"{tick:.4g}", _INK, font, "rm")
    for series, colour, width in ((values, _EACH, 2), (means, _MEAN, 5)):
        pen.line([(x_of(step), y_of(loss)) for step, loss in enumerate(series, 1)], colour, width, "curve")
    x, y = x_of(len(values)), y_of(means[-1])
    pen.ellipse([x - 8, y - 8, x + 8, y + 8], _MEAN)
    title = f"Loss at each step, and the mean of the last {window}" if window > 1 else "Loss at each step"
    pen.text((_LEFT, _TOP / 2), f"{title}: now {means[-1]:.4g}", _INK, font, "lm")
    pen.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 80), "Step", _INK, font, "mm")
    with drafting(path) as draft:
        image.reduce(2).save(draft, "PNG")


def _ticks(low: float, high: float) -> list[float]:
    """Up to ten round values, evenly spaced, that span the range."""
    high = max(high, low + 0.01 * abs(low), low + 1e-6)
    power = 10 ** np.floor(np.log10((high - low) / 8))
    gap = next(factor * power for factor in (1, 2, 5, 10) if 8 * factor * power >= high - low)
    return [float(index * gap) for index in range(int(np.floor(low / gap)), int(np.ceil(high / gap)) + 1)]
