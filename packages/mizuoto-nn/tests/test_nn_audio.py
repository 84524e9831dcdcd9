"""Convolutions, DAC, HuBERT, quantisers and the resampler."""

import math

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from transformers.models.dac import modeling_dac

from mizuoto.nn import conv, dac, dsp
from mizuoto.nn.hubert import Hubert, HubertConfig
from mizuoto.nn.quantize import ResidualQuantizer
from mizuoto.runtime import accel, loading

quick = settings(derandomize=True, deadline=None, max_examples=80, database=None)
channels, steps = st.sampled_from([1, 3, 40]), st.integers(1, 60)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(3))


@quick
@given(
    channels, channels, st.integers(1, 7), st.integers(1, 4), st.integers(1, 3), st.integers(0, 4), steps, st.booleans()
)
def test_a_convolution_equals_torchs(randomised, inputs, outputs, kernel, stride, dilation, padding, length, bias):
    layer = randomised(conv.Conv1d(inputs, outputs, kernel, stride, padding, dilation, bias=bias))
    x = noise(2, inputs, length + (kernel - 1) * dilation)
    with torch.no_grad():
        torch.testing.assert_close(layer(x), nn.Conv1d.forward(layer, x))


@pytest.mark.parametrize(("dilation", "length"), [(1, 512), (3, 601), (9, 777)])
def test_a_wide_convolution_of_a_long_signal_equals_torchs(randomised, dilation, length):
    layer, x = randomised(conv.Conv1d(128, 128, 7, 1, 3 * dilation, dilation)), noise(2, 128, length)
    with torch.no_grad():
        torch.testing.assert_close(layer(x), nn.Conv1d.forward(layer, x))


@quick
@given(channels, channels, st.integers(2, 8), st.integers(0, 4), st.integers(0, 1), steps, st.booleans())
def test_a_transposed_convolution_equals_torchs(randomised, inputs, outputs, stride, padding, extra, length, bias):
    layer = randomised(conv.ConvTranspose1d(inputs, outputs, 2 * stride, stride, padding, extra, bias=bias))
    x = noise(2, inputs, length + 4)
    with torch.no_grad():
        torch.testing.assert_close(layer(x), nn.ConvTranspose1d.forward(layer, x))


@pytest.mark.parametrize("stride", [2, 3, 5, 8])
@pytest.mark.parametrize("kind", [dac.EncoderBlock, dac.DecoderBlock])
def test_tiles_give_what_the_whole_clip_does(randomised, monkeypatch, kind, stride):
    block, x, tiles = randomised(kind(4, stride)), noise(2, 4, 803 * stride), []
    whole = block(x)
    monkeypatch.setattr(conv, "_TILE_VALUES", 1)
    block.snake1.register_forward_hook(lambda *_: tiles.append(None))
    with torch.no_grad():
        torch.testing.assert_close(block(x), whole)
    assert len(tiles) > 1


def test_dac_equals_transformers(randomised):
    config = transformers.DacConfig(encoder_hidden_size=4, decoder_hidden_size=24, downsampling_ratios=[2, 4])
    encoder, decoder = randomised(modeling_dac.DacEncoder(config)), randomised(modeling_dac.DacDecoder(config))
    ours = dac.Encoder(4, [2, 4], config.hidden_size), dac.Decoder(24, [4, 2], config.hidden_size)
    for module, theirs in zip(ours, (encoder, decoder), strict=True):
        loading.load_into(module, theirs.state_dict())
    with torch.no_grad():
        latent = encoder(noise(2, 1, 160))
        torch.testing.assert_close(ours[0](noise(2, 1, 160)), latent)
        torch.testing.assert_close(ours[1](latent).tanh(), decoder(latent))


def test_hubert_gives_every_state_that_transformers_does(randomised):
    sizes = {"hidden_size": 24, "intermediate_size": 40, "num_attention_heads": 3, "num_conv_pos_embedding_groups": 4}
    config = transformers.HubertConfig(num_hidden_layers=2, conv_dim=[8] * 7, mask_time_prob=0.0, **sizes)
    theirs = randomised(transformers.HubertModel(config))
    ours = Hubert(HubertConfig.from_hugging_face(config.to_dict()), accel.Site("test.hubert"))
    loading.load_into(ours, loading.fold_weight_norm(theirs.state_dict()))
    expected = theirs(noise(2, 13000), output_hidden_states=True).hidden_states
    torch.testing.assert_close(ours(noise(2, 13000)), list(expected))


def test_a_large_hubert_is_refused_by_name():
    with pytest.raises(ValueError, match="do_stable_layer_norm is True"):
        HubertConfig.from_hugging_face(transformers.HubertConfig(do_stable_layer_norm=True).to_dict())


@pytest.mark.parametrize("cosine", [False, True])
def test_each_codebook_takes_the_entry_nearest_to_what_is_left(randomised, cosine):
    quantizer, left = randomised(ResidualQuantizer(3, 10, 32, 4, cosine=cosine)), noise(2, 25, 10)
    codes = quantizer.encode(left)
    for index, stage in enumerate(quantizer.quantizers):
        points, entries = stage.project_in(left)[:, :, None], stage.codebook.weight
        distances = -torch.cosine_similarity(points, entries, -1) if cosine else (points - entries).norm(dim=-1)
        assert torch.equal(codes[:, index], distances.argmin(-1))
        left = left - stage.project_out(entries[codes[:, index]])
    torch.testing.assert_close(quantizer.decode(codes), noise(2, 25, 10) - left)


@pytest.mark.parametrize("rates", [(24000, 16000), (44100, 24000), (16000, 24000), (22051, 24000), (24000, 24000)])
def test_resampling_keeps_a_tone_and_rounds_the_length_up(rates):
    def tone(rate, length):
        return torch.sin(2 * math.pi * 440 * torch.arange(length, dtype=torch.float64) / rate).float().expand(2, -1)

    source, target = rates
    length = math.ceil(2003 * target / source)
    resampled = dsp.resample(tone(source, 2003), source, target)
    assert resampled.shape == (2, length)
    torch.testing.assert_close(resampled[:, 20:-20], tone(target, length)[:, 20:-20], rtol=0, atol=5e-3)


def test_resampling_removes_what_the_new_rate_cannot_hold():
    shrill = torch.sin(2 * math.pi * 15000 * torch.arange(4800) / 48000)
    assert dsp.resample(shrill, 48000, 16000)[20:-20].abs().max() < 0.01


def test_filters_made_in_groups_give_the_same_samples(monkeypatch):
    whole = dsp.resample(noise(900), 44100, 24000)
    monkeypatch.setattr(dsp, "_MAX_TAPS", 1000)
    torch.testing.assert_close(dsp.resample(noise(900), 44100, 24000), whole)
