"""Causal layers: in pieces as whole, and their stand-ins for the CPU as themselves."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from mizuoto.nn import causal_cpu, dac
from mizuoto.nn.causal import CAUSAL, CausalConv, CausalTransposedConv
from mizuoto.nn.convnext import ConvNeXtBlock
from mizuoto.nn.spectral import SpectralConv
from mizuoto.runtime import loading

#: A layer's maker, its input channels, and the steps that it takes at a time.
LAYERS = {
    "dilated": (lambda: CausalConv(3, 5, 7, dilation=9), 3, 1),
    "strided": (lambda: CausalConv(3, 5, 8, stride=4), 3, 4),
    "transposed": (lambda: CausalTransposedConv(3, 5, 8, stride=4), 3, 1),
    "ragged transposed": (lambda: CausalTransposedConv(3, 5, 7, stride=3), 3, 1),
    "convnext": (lambda: ConvNeXtBlock(6), 6, 1),
    "wide unit": (lambda: dac.ResidualUnit(96, 3, CAUSAL), 96, 1),
    "encoder": (lambda: dac.Encoder(4, [2, 4], 6, CAUSAL), 1, 8),
    "decoder": (lambda: dac.Decoder(16, [4, 2], 6, CAUSAL), 6, 1),
}
packs = pytest.mark.skipif(not causal_cpu.can_pack(), reason="needs oneDNN and AVX2")


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


def filled(layer):
    def values(name, shape):
        return torch.randn(shape) * (1 if name.endswith("alpha") else 0.5 * shape[1:].numel() ** -0.5)

    loading.load_into(layer, {name: values(name, blank.shape) for name, blank in layer.state_dict().items()})
    return layer


def packed(layer):
    parent = nn.Sequential(copy.deepcopy(layer))
    causal_cpu.pack(parent)
    return parent[0]


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("form", [pytest.param(lambda layer: layer, id="plain"), pytest.param(packed, marks=packs)])
def test_pieces_come_out_as_the_whole_does(name, form, monkeypatch):
    monkeypatch.setattr(causal_cpu, "TILE", 100)
    make, channels, stride = LAYERS[name]
    layer, x, state = filled(make()), torch.randn(2, channels, 70 * stride), {}
    whole, tried = layer(x), form(layer)
    pieces = [tried(piece, state) for piece in x.split([count * stride for count in (1, 1, 5, 60, 3)], dim=2)]
    torch.testing.assert_close(torch.cat(pieces, dim=2), whole, rtol=1e-5, atol=2e-5)
    torch.testing.assert_close(tried(x), whole, rtol=1e-5, atol=2e-5)


def test_convolutions_pad_on_the_left_and_trim_on_the_right():
    conv, spread, x = filled(LAYERS["strided"][0]()), filled(LAYERS["transposed"][0]()), torch.randn(1, 3, 16)
    torch.testing.assert_close(conv(x), functional.conv1d(functional.pad(x, (4, 0)), conv.weight, conv.bias, 4))
    torch.testing.assert_close(spread(x), functional.conv_transpose1d(x, spread.weight, spread.bias, 4)[..., :-4])
    with pytest.raises(ValueError, match="15 steps"):
        conv(x[..., :15])


@packs
def test_a_packed_unit_takes_any_alpha():
    unit, x = filled(dac.ResidualUnit(8, 1, CAUSAL)), torch.randn(1, 8, 30)
    for snake in (unit.snake1, unit.snake2):
        snake.alpha[0, :, 0] = torch.tensor([0, 1e-30, 1e-9, 1e-6, -1e-3, -2, 1, 40])
    torch.testing.assert_close(packed(unit)(x), unit(x), rtol=1e-5, atol=2e-5)


@pytest.mark.parametrize(("taps", "dilation"), [(7, 1), (7, 9), (3, 2)])
@pytest.mark.parametrize("steps", [1, 90, 131])
def test_the_spectral_convolution_is_a_convolution(taps, dilation, steps):
    weight, bias, x = torch.randn(5, 4, taps) / 4, torch.randn(5), torch.randn(2, 4, steps + (taps - 1) * dilation)
    expected = functional.conv1d(x, weight, bias, dilation=dilation)
    torch.testing.assert_close(SpectralConv(weight, bias, dilation)(x.mT).mT, expected, rtol=0, atol=1e-5)
