"""A causal ConvNeXt block over (rows, channels, time)."""

from torch import Tensor, nn
from torch.nn import functional

from mizuoto.nn.causal import CausalConv
from mizuoto.nn.dac import State
from mizuoto.runtime import ops

__all__ = ["ConvNeXtBlock"]


class ConvNeXtBlock(nn.Module):
    """Mixes time within each channel, then channels within each step, and adds the result to its input."""

    def __init__(self, channels: int, kernel: int = 7, expansion: int = 4, norm_eps: float = 1e-6) -> None:
        super().__init__()
        self.dwconv = CausalConv(channels, channels, kernel, groups=channels)
        self.norm = ops.default.LayerNorm(channels, eps=norm_eps)
        self.pwconv1 = ops.default.Linear(channels, expansion * channels)
        self.pwconv2 = ops.default.Linear(expansion * channels, channels)
        self.gamma = ops.default.parameter(channels)

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        steps = self.norm(self.dwconv(x, state).mT)
        branch: Tensor = self.pwconv2(functional.gelu(self.pwconv1(steps))) * self.gamma
        return x + branch.mT
