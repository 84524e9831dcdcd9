"""Choosing tokens by upstream's rules. Nothing here draws a random number or waits for the device."""

from dataclasses import dataclass

import torch
from torch import Tensor

#: A main token that is among this many before it is drawn again, with the settings below.
REPETITION_WINDOW = 10
REDRAW_TEMPERATURE = 1.0
REDRAW_TOP_P = 0.9
MIN_TEMPERATURE = 1e-5


@dataclass(frozen=True)
class Sampler:
    """The settings are tensors, so that one captured step serves every request."""

    temperature: Tensor
    top_p: Tensor
    top_k: Tensor

    @classmethod
    def of(cls, temperature: float, top_p: float, top_k: int, device: torch.device) -> "Sampler":
        values = (max(temperature, MIN_TEMPERATURE), top_p, min(top_k, 2**31))
        return cls(*(torch.tensor(value, dtype=torch.float32, device=device) for value in values))

    def pick(self, logits: Tensor, uniform: Tensor) -> Tensor:
        """The index, of shape (1,), that `uniform` chooses. It holds a number in [0, 1) for each logit."""
        ranked, order = logits.float().sort(descending=True)
        rank = torch.arange(len(ranked), device=ranked.device)
        # Top-p looks at the probabilities before temperature, and drops the candidate that crosses it.
        dropped = ((ranked.softmax(-1).cumsum(-1) > self.top_p) | (rank >= self.top_k)) & (rank > 0)
        probabilities = (ranked.masked_fill(dropped, -torch.inf) / self.temperature).softmax(-1)
        # Racing in rank order lets the likeliest candidate win where a draw of exactly 0 makes every score 0.
        return order.gather(0, (probabilities / -uniform.gather(0, order).log()).argmax(0, keepdim=True))

    def for_redraw(self) -> "Sampler":
        return Sampler(
            torch.full_like(self.temperature, REDRAW_TEMPERATURE), torch.full_like(self.top_p, REDRAW_TOP_P), self.top_k
        )


@dataclass(frozen=True)
class Noise:
    """One frame's random numbers, indexed by token id and by code."""

    #: (2, vocabulary): the main token's draw and its redraw.
    main: Tensor
    #: (codebooks - 1, codebook size).
    codes: Tensor

    def draw(self, generator: torch.Generator) -> None:
        """Refill in upstream's order, and row by row: on CUDA, the numbers depend on the size of each call."""
        for row in (*self.main, *self.codes):
            row.uniform_(generator=generator)
