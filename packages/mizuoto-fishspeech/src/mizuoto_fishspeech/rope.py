"""The rotary table that both the language model and the codec were trained with."""

import torch
from torch import Tensor

from mizuoto.nn.rope import Rope


def rounded_rope(positions: Tensor, head_dim: int, base: float) -> Rope:
    """Adjacent channels turn together, in float32, by factors that are rounded to bfloat16 at every precision."""
    speeds = 1.0 / base ** (torch.arange(0, head_dim, 2, dtype=torch.float32, device=positions.device) / head_dim)
    angles = positions[:, None] * speeds
    # `cos` and `sin` differ from `polar` in the last bit, which the rounding now and then makes a large step.
    turns = torch.polar(torch.ones_like(angles), angles)
    return Rope(turns.real, turns.imag, "adjacent").to(torch.bfloat16).to(torch.float32)
