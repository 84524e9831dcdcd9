"""Convolutions that never look ahead, over (rows, channels, time).

Given a `state`, each keeps the tail of its input there, so a signal fed in pieces comes out as it would whole.
"""

import torch
from torch import Tensor, nn

from mizuoto.nn.dac import Convolutions, State
from mizuoto.runtime import ops

__all__ = ["CAUSAL", "CausalConv", "CausalTransposedConv"]


def after_tail(owner: nn.Module, x: Tensor, length: int, state: State, time_axis: int = -1) -> Tensor:
    """`x` behind the `length` steps that came before it, which are zeros at the start."""
    if length == 0:
        return x
    tail = None if state is None else state.get(owner)
    if tail is None:
        shape = list(x.shape)
        shape[time_axis] = length
        tail = x.new_zeros(shape)
    x = torch.cat((tail, x), dim=time_axis)
    if state is not None:
        state[owner] = x.narrow(time_axis, -length, length).clone()  # a view would keep the whole piece alive
    return x


def check_strides(x: Tensor, stride: int) -> None:
    if x.shape[-1] % stride:
        raise ValueError(f"A piece of {x.shape[-1]} steps is not a multiple of the stride, {stride}.")


class CausalConv(ops.default.Conv1d):
    """Gives one step for every `stride`, so each piece must be a whole number of strides."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride=stride, dilation=dilation, groups=groups)
        self.context = (kernel - 1) * dilation + 1 - stride

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        check_strides(x, self.stride[0])
        return super().forward(after_tail(self, x, self.context, state))


class CausalTransposedConv(ops.default.ConvTranspose1d):
    """Gives exactly `stride` steps for each one."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride=stride)
        self.context = (kernel - 1) // stride

    def forward(self, x: Tensor, state: State = None) -> Tensor:  # type: ignore[override]
        spread = super().forward(after_tail(self, x, self.context, state))
        return spread.narrow(-1, self.context * self.stride[0], x.shape[-1] * self.stride[0])


CAUSAL = Convolutions(CausalConv, CausalTransposedConv)
