"""The Higgs Audio v2 codec: DAC's features beside HuBERT's, quantised together. It always runs in float32."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mizuoto.nn import dac
from mizuoto.nn.conv import Conv1d
from mizuoto.nn.dsp import resample
from mizuoto.nn.hubert import Hubert, HubertConfig
from mizuoto.nn.quantize import ResidualQuantizer
from mizuoto.runtime import accel, loading, ops

SITE = accel.Site("omnivoice.hubert")

#: What only the codec's own training used.
_UNUSED = (
    "decoder_semantic.*",
    "fc1.*",
    "*.codebook.inited",
    "*.codebook.cluster_size",
    "*.codebook.embed_avg",
    "semantic_model.masked_spec_embed",
)
#: Zeros on each side of HuBERT's input, which give it two frames for each of the codec's.
_HUBERT_PADDING = 160


class SemanticUnit(nn.Module):
    def __init__(self, dim: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.conv1 = Conv1d(dim, dim, kernel, padding=kernel // 2 * dilation, dilation=dilation, bias=False)
        self.conv2 = Conv1d(dim, dim, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = x + self.conv2(functional.elu(self.conv1(functional.elu(x))))
        return output


class SemanticBlock(nn.Sequential):
    def __init__(self, dim: int, kernel: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.res_units = nn.Sequential(*(SemanticUnit(dim, kernel, dilation) for dilation in dilations))
        self.conv = Conv1d(dim, dim, 3, padding=1)


class SemanticEncoder(nn.Sequential):
    def __init__(self, dim: int, config: Mapping[str, Any]) -> None:
        super().__init__()
        if {*config["strides"], *config["channel_ratios"]} != {1}:
            raise ValueError("only strides and channel_ratios of 1 are supported")
        kernel = config["kernel_size"]
        self.conv = Conv1d(dim, dim, kernel, padding=kernel // 2, bias=False)
        self.conv_blocks = nn.Sequential(
            *(SemanticBlock(dim, config["unit_kernel_size"], config["block_dilations"]) for _ in config["strides"])
        )


class Codec(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        acoustic = config["acoustic_model_config"]
        self.hubert_config = HubertConfig.from_hugging_face(config["semantic_model_config"])
        self.sample_rate: int = config["sample_rate"]
        self.hubert_rate: int = config["semantic_sample_rate"]
        self.hop: int = math.prod(acoustic["downsampling_ratios"])
        self.frame_rate = math.ceil(self.sample_rate / self.hop)
        self.hubert_frames: int = self.hop * self.hubert_rate // (self.sample_rate * config["downsample_factor"])
        self.codebook_size: int = config["codebook_size"]
        bits_a_second = self.frame_rate * math.ceil(math.log2(self.codebook_size))
        self.codebooks = int(1000 * config["target_bandwidths"][-1] // bits_a_second)
        #: The channels of the encoder's first block, whose signal is the largest that the codec holds.
        self.width: int = acoustic["encoder_hidden_size"]

        latent = acoustic["hidden_size"]
        dim = latent + self.hubert_config.dim
        self.acoustic_encoder = dac.Encoder(self.width, acoustic["downsampling_ratios"], latent)
        self.semantic_model = Hubert(self.hubert_config, SITE)
        self.encoder_semantic = SemanticEncoder(self.hubert_config.dim, config)
        self.fc = ops.default.Linear(dim, dim)
        self.quantizer = ResidualQuantizer(self.codebooks, dim, self.codebook_size, config["codebook_dim"])
        self.fc2 = ops.default.Linear(dim, latent)
        self.acoustic_decoder = dac.Decoder(acoustic["decoder_hidden_size"], acoustic["upsampling_ratios"], latent)

    def encode(self, wave: Tensor) -> Tensor:
        """From (rows, samples), a whole number of hops, to codes (rows, codebooks, frames)."""
        for_hubert = functional.pad(resample(wave, self.sample_rate, self.hubert_rate), (_HUBERT_PADDING,) * 2)
        states = torch.stack([state[:, :: self.hubert_frames] for state in self.semantic_model(for_hubert)], dim=1)
        semantic = self.encoder_semantic(states.mean(1).transpose(1, 2))
        features = torch.cat([self.acoustic_encoder(wave[:, None]), semantic], dim=1)
        return self.quantizer.encode(self.fc(features.transpose(1, 2)))

    def decode(self, codes: Tensor) -> Tensor:
        wave: Tensor = self.acoustic_decoder(self.fc2(self.quantizer.decode(codes)).transpose(1, 2))
        return wave[:, 0]


def build_codec(folder: Path) -> Codec:
    """The codec that `audio_tokenizer/`'s config describes, without weights."""
    path = folder / "config.json"
    with loading.reading(path):
        return Codec(loading.read_json(path))


def fill_codec(codec: Codec, state: Mapping[str, Tensor], source: Path) -> None:
    loading.load_into(
        codec,
        loading.fold_weight_norm(state),
        source=source,
        dtype=torch.float32,
        ignore=_UNUSED,
        rename=lambda name: name.replace(".codebook.embed", ".codebook.weight"),
    )


def load_codec(folder: Path) -> Codec:
    codec, path = build_codec(folder), folder / "model.safetensors"
    state = loading.load_state_dict(path)
    with loading.reading(path):
        fill_codec(codec, state, path)
    return codec
