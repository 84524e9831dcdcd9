"""Residual vector quantisation of (rows, time, dim)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mizuoto.runtime import ops

__all__ = ["Quantizer", "ResidualQuantizer"]


class Quantizer(nn.Module):
    """One codebook, in a narrow space of its own. With `cosine`, the nearest code is chosen by direction alone."""

    def __init__(self, dim: int, codebook_size: int, codebook_dim: int, *, cosine: bool = False) -> None:
        super().__init__()
        self.cosine = cosine
        self.project_in = ops.default.Linear(dim, codebook_dim)
        self.codebook = ops.default.Embedding(codebook_size, codebook_dim)
        self.project_out = ops.default.Linear(codebook_dim, dim)

    def encode(self, x: Tensor) -> Tensor:
        points: Tensor = self.project_in(x)
        entries: Tensor = self.codebook.weight
        if self.cosine:
            points, entries = functional.normalize(points, dim=-1), functional.normalize(entries, dim=-1)
        distances = points.square().sum(-1, keepdim=True) - 2 * points @ entries.T + entries.square().sum(-1)
        return distances.argmin(-1)

    def decode(self, codes: Tensor) -> Tensor:
        output: Tensor = self.project_out(self.codebook(codes))
        return output


class ResidualQuantizer(nn.Module):
    """Each codebook encodes what those before it left over. Codes are (rows, codebooks, time)."""

    def __init__(
        self, codebooks: int, dim: int, codebook_size: int, codebook_dim: int, *, cosine: bool = False
    ) -> None:
        super().__init__()
        self._stages = [Quantizer(dim, codebook_size, codebook_dim, cosine=cosine) for _ in range(codebooks)]
        self.quantizers = nn.ModuleList(self._stages)

    def encode(self, x: Tensor) -> Tensor:
        codes = []
        for stage in self._stages:
            codes.append(stage.encode(x))
            x = x - stage.decode(codes[-1])
        return torch.stack(codes, dim=1)

    def decode(self, codes: Tensor) -> Tensor:
        first, *rest = (stage.decode(row) for stage, row in zip(self._stages, codes.unbind(1), strict=True))
        return sum(rest, first)
