"""Pieces of sampling. Random numbers are arguments, so that the caller decides their source and order."""

import math

import torch
from torch import Tensor

__all__ = ["gumbel_scores", "keep_top_k"]


def keep_top_k(logits: Tensor, k: int) -> Tensor:
    """Set all but the `k` largest of the last axis to minus infinity."""
    values, indices = logits.topk(min(k, logits.shape[-1]), dim=-1)
    return torch.full_like(logits, -math.inf).scatter_(-1, indices, values)


def gumbel_scores(logits: Tensor, temperature: float, uniform: Tensor) -> Tensor:
    """Scores whose largest is a draw from softmax(logits / temperature), and whose k largest are k distinct draws."""
    return logits / temperature - torch.log(1e-10 - torch.log(uniform + 1e-10))
