"""The Descript Audio Codec's encoder and decoder, over (rows, channels, time). Names are those of Hugging Face's port.

How the convolutions pad is the caller's choice. Every block hands `state` down to them, so that causal ones can
carry their tails from one piece of a stream to the next.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from mizuoto.nn.conv import Conv1d, ConvTranspose1d, in_tiles
from mizuoto.runtime import ops

__all__ = ["CENTRED", "Convolutions", "Decoder", "DecoderBlock", "Encoder", "EncoderBlock", "Snake", "State"]

#: What each module remembers of a stream. None is a whole clip.
State = dict[nn.Module, Any] | None
#: How far a block's three centred units see to either side.
_UNITS_REACH = 3 * (1 + 3 + 9)


class CentredConv(Conv1d):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> None:
        padding = math.ceil(((kernel - 1) * dilation + 1 - stride) / 2)
        super().__init__(inputs, outputs, kernel, stride=stride, dilation=dilation, padding=padding)

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        return super().forward(x)


class CentredTransposedConv(ConvTranspose1d):
    """Gives exactly `stride` samples for each one."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        overlap = kernel - stride
        super().__init__(
            inputs, outputs, kernel, stride=stride, padding=math.ceil(overlap / 2), output_padding=overlap % 2
        )

    def forward(self, x: Tensor, state: State = None) -> Tensor:  # type: ignore[override]
        return super().forward(x)


@dataclass(frozen=True)
class Convolutions:
    """Two classes, built and called as `CentredConv` and `CentredTransposedConv` are."""

    conv: Callable[..., nn.Module]
    transposed: Callable[..., nn.Module]


CENTRED = Convolutions(CentredConv, CentredTransposedConv)


class Snake(nn.Module):
    """x + sin(alpha x)^2 / alpha."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.alpha = ops.default.parameter(1, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        # In place, because at the sample rate each temporary is megabytes.
        return (x * self.alpha).sin_().square_().mul_((self.alpha + 1e-9).reciprocal()).add_(x)


class ResidualUnit(nn.Module):
    def __init__(self, channels: int, dilation: int, convs: Convolutions) -> None:
        super().__init__()
        self.snake1 = Snake(channels)
        self.conv1 = convs.conv(channels, channels, 7, dilation=dilation)
        self.snake2 = Snake(channels)
        self.conv2 = convs.conv(channels, channels, 1)

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        branch: Tensor = self.conv2(self.snake2(self.conv1(self.snake1(x), state)), state)
        return branch.add_(x)


class _ThreeUnits(nn.Module):
    def __init__(self, channels: int, stride: int, convs: Convolutions) -> None:
        super().__init__()
        self.stride = stride
        #: Centred convolutions keep no state, so a long clip can be cut anywhere.
        self.is_centred = convs is CENTRED
        self.res_unit1 = ResidualUnit(channels, 1, convs)
        self.res_unit2 = ResidualUnit(channels, 3, convs)
        self.res_unit3 = ResidualUnit(channels, 9, convs)

    def units(self, x: Tensor, state: State) -> Tensor:
        for unit in (self.res_unit1, self.res_unit2, self.res_unit3):
            x = unit(x, state)
        return x


class EncoderBlock(_ThreeUnits):
    """Doubles the channels, and divides time by `stride`."""

    def __init__(self, channels: int, stride: int, convs: Convolutions = CENTRED) -> None:
        super().__init__(channels, stride, convs)
        self.snake1 = Snake(channels)
        self.conv1 = convs.conv(channels, 2 * channels, 2 * stride, stride=stride)

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        def layers(x: Tensor) -> Tensor:
            output: Tensor = self.conv1(self.snake1(self.units(x, state)), state)
            return output

        if not self.is_centred:
            return layers(x)
        return in_tiles(layers, x, reach=_UNITS_REACH + self.stride, down=self.stride)


class DecoderBlock(_ThreeUnits):
    """Halves the channels, and multiplies time by `stride`."""

    def __init__(self, channels: int, stride: int, convs: Convolutions = CENTRED) -> None:
        super().__init__(channels // 2, stride, convs)
        self.snake1 = Snake(channels)
        self.conv_t1 = convs.transposed(channels, channels // 2, 2 * stride, stride=stride)

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        def layers(x: Tensor) -> Tensor:
            return self.units(self.conv_t1(self.snake1(x), state), state)

        if not self.is_centred:
            return layers(x)
        return in_tiles(layers, x, reach=math.ceil(_UNITS_REACH / self.stride) + 1, up=self.stride)


class _Stack(nn.Module):
    conv1: nn.Module
    #: A model may insert its own modules here. Each is called with the signal and the state.
    block: nn.ModuleList
    snake1: Snake
    conv2: nn.Module

    def forward(self, x: Tensor, state: State = None) -> Tensor:
        x = self.conv1(x, state)
        for block in self.block:
            x = block(x, state)
        output: Tensor = self.conv2(self.snake1(x), state)
        return output


class Encoder(_Stack):
    """From one channel of samples to `latent_dim` channels of frames. `channels` is the first block's width."""

    def __init__(self, channels: int, strides: Sequence[int], latent_dim: int, convs: Convolutions = CENTRED) -> None:
        super().__init__()
        self.conv1 = convs.conv(1, channels, 7)
        self.block = nn.ModuleList(EncoderBlock(channels << n, stride, convs) for n, stride in enumerate(strides))
        self.snake1 = Snake(channels << len(strides))
        self.conv2 = convs.conv(channels << len(strides), latent_dim, 3)


class Decoder(_Stack):
    """From frames to samples. Models differ on a final tanh, so that is left to the caller."""

    def __init__(self, channels: int, strides: Sequence[int], latent_dim: int, convs: Convolutions = CENTRED) -> None:
        super().__init__()
        self.conv1 = convs.conv(latent_dim, channels, 7)
        self.block = nn.ModuleList(DecoderBlock(channels >> n, stride, convs) for n, stride in enumerate(strides))
        self.snake1 = Snake(channels >> len(strides))
        self.conv2 = convs.conv(channels >> len(strides), 1, 7)
