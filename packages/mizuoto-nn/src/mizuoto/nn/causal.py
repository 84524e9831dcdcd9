"""Convolutions that never look ahead, over (rows, channels, time).

Given a `state`, each keeps the tail of its input there, so a signal fed in pieces comes out as it would whole.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mizuoto.nn.dac import Convolutions, State
from mizuoto.runtime import ops

__all__ = ["CAUSAL", "CausalConv", "CausalTransposedConv", "PackedCausalConv"]


def _after_tail(owner: nn.Module, x: Tensor, length: int, state: State, time_axis: int = -1) -> Tensor:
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


def _check_strides(x: Tensor, stride: int) -> None:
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
        _check_strides(x, self.stride[0])
        return super().forward(_after_tail(self, x, self.context, state))


class CausalTransposedConv(ops.default.ConvTranspose1d):
    """Gives exactly `stride` steps for each one."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride=stride)
        self.context = (kernel - 1) // stride

    def forward(self, x: Tensor, state: State = None) -> Tensor:  # type: ignore[override]
        spread = super().forward(_after_tail(self, x, self.context, state))
        return spread.narrow(-1, self.context * self.stride[0], x.shape[-1] * self.stride[0])


class PackedCausalConv(nn.Module):
    """Stands in for either kind, filled and in float32, on a CPU with oneDNN. It cannot be trained or moved.

    torch lays the weights and the signal out anew at every call, which for a short piece costs more than the arithmetic.
    Here the weights are laid out once, and each step's channels lie side by side in memory from one layer to the next.
    """

    def __init__(self, conv: CausalConv | CausalTransposedConv) -> None:
        super().__init__()
        assert conv.bias is not None
        weight, bias = conv.weight.detach(), conv.bias.detach()
        self.context, self.stride, self.outputs = conv.context, conv.stride[0], conv.out_channels
        if isinstance(conv, CausalTransposedConv):
            # An ordinary convolution, which gives the channels of `stride` steps at once.
            taps = self.context + 1
            weight = functional.pad(weight, (0, taps * self.stride - weight.shape[-1])).unflatten(-1, (taps, -1))
            weight, bias = weight.flip(2).permute(3, 1, 0, 2).flatten(0, 1), bias.repeat(self.stride)
            self.stride = 1
        #: Padding, stride, dilation and groups, for an image that is one pixel high.
        self._geometry = [0, 0], [1, self.stride], [1, conv.dilation[0]], conv.groups
        typical_input = [1, conv.in_channels, 1, self.context + 64 * self.stride]
        weight = weight[:, :, None].contiguous(memory_format=torch.channels_last)
        weight = torch.ops.mkldnn._reorder_convolution_weight(weight, *self._geometry, typical_input)
        self.weight = nn.Parameter(weight, requires_grad=False)
        self.bias = nn.Parameter(bias.clone(), requires_grad=False)

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        _check_strides(x, self.stride)
        image = _after_tail(self, x.mT.contiguous(), self.context, state, time_axis=1)[:, None].permute(0, 3, 1, 2)
        output: Tensor = torch.ops.mkldnn._convolution_pointwise(
            image, self.weight, self.bias, *self._geometry, "none", [], ""
        )
        return output.permute(0, 2, 3, 1).reshape(len(x), -1, self.outputs).mT


CAUSAL = Convolutions(CausalConv, CausalTransposedConv)
