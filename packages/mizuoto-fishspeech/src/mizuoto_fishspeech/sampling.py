"""Choosing tokens by upstream's rules. Nothing here draws a random number or waits for the device."""

import torch
from torch import Tensor

#: A main token that is among this many before it is drawn again, with the settings below.
REPETITION_WINDOW = 10
REDRAW_TEMPERATURE = 1.0
REDRAW_TOP_P = 0.9
MIN_TEMPERATURE = 1e-5


def sampling_settings(temperature: float, top_p: float, top_k: int) -> Tensor:
    """Two rows: the request's settings, and the redraw's. As a tensor, so one captured step serves all requests."""
    top_k = min(top_k, 2**31)
    rows = [[max(temperature, MIN_TEMPERATURE), top_p, top_k], [REDRAW_TEMPERATURE, REDRAW_TOP_P, top_k]]
    return torch.tensor(rows, dtype=torch.float32)


def pick(logits: Tensor, settings: Tensor, uniform: Tensor) -> Tensor:
    """An index into `logits` for each row of `settings`. Its row of `uniform` has a number in [0, 1) for each logit."""
    temperature, top_p, top_k = settings.split(1, dim=1)
    ranked, order = logits.float().sort(descending=True)
    rank = torch.arange(len(ranked), device=ranked.device)
    # Top-p looks at the probabilities before temperature, and drops the candidate that crosses it.
    dropped = ((ranked.softmax(-1).cumsum(-1) > top_p) | (rank >= top_k)) & (rank > 0)
    probabilities = (ranked.masked_fill(dropped, -torch.inf) / temperature).softmax(-1)
    # Racing in rank order lets the likeliest candidate win where a draw of exactly 0 makes every score 0.
    return order[(probabilities / -uniform[:, order].log()).argmax(-1)]
