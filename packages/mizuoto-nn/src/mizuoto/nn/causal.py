"""Convolutions that never look ahead, over (rows, channels, time).

Given a `state`, each keeps the tail of its input there, so a signal fed in pieces comes out as it would whole.
"""

import torch
from torch import Tensor, nn

from mizuoto.nn.dac import Convolutions, State
from mizuoto.runtime import ops

__all__ = ["CAUSAL", "CausalConv", "CausalTransposedConv"]


def _after_tail(owner: nn.Module, x: Tensor, length: int, state: State) -> Tensor:
    """`x` behind the `length` steps that came before it, which are zeros at the start."""
    if length == 0:
        return x
    tail = None if state is None else state.get(owner)
    x = torch.cat((x.new_zeros(*x.shape[:-1], length) if tail is None else tail, x), dim=-1)
    if state is not None:
        state[owner] = x[..., -length:].clone()  # a view would keep the whole piece alive
    return x


class CausalConv(ops.default.Conv1d):
    """Gives one step for every `stride`, so each piece must be a whole number of strides."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride=stride, dilation=dilation, groups=groups)
        self.context = (kernel - 1) * dilation + 1 - stride

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        if x.shape[-1] % self.stride[0]:
            raise ValueError(f"A piece of {x.shape[-1]} steps is not a multiple of the stride, {self.stride[0]}.")
        return super().forward(_after_tail(self, x, self.context, state))


class CausalTransposedConv(ops.default.ConvTranspose1d):
    """Gives exactly `stride` steps for each one."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride=stride)
        self.context = (kernel - 1) // stride

    def forward(self, x: Tensor, state: State = None) -> Tensor:  # type: ignore[override]
        spread = super().forward(_after_tail(self, x, self.context, state))
        return spread.narrow(-1, self.context * self.stride[0], x.shape[-1] * self.stride[0])


CAUSAL = Convolutions(CausalConv, CausalTransposedConv)
