"""The language model: a Qwen3 backbone without a causal mask, which fills in masked audio codes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from mizuoto.nn.rope import Rope
from mizuoto.nn.transformer import Transformer, TransformerConfig
from mizuoto.runtime import accel, loading, ops

SITE = accel.Site("omnivoice.llm")

#: Qwen3 settings of which only these values are implemented.
_FIXED = {"model_type": "qwen3", "hidden_act": "silu", "attention_bias": False, "use_sliding_window": False}


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    backbone: TransformerConfig
    rope_theta: float
    max_positions: int
    text_vocab: int
    codebooks: int
    #: A codebook's codes, and the mask.
    audio_vocab: int
    mask_id: int

    @classmethod
    def from_json(cls, config: Mapping[str, Any]) -> Self:
        llm = config["llm_config"]
        rope = llm.get("rope_parameters") or llm
        for key, value in {**_FIXED, "rope_type": "default", "rope_scaling": None}.items():
            if (found := {**llm, **rope}.get(key, value)) != value:
                raise ValueError(f"{key} is {found!r}, and only {value!r} is supported")
        backbone = TransformerConfig(
            dim=llm["hidden_size"],
            layers=llm["num_hidden_layers"],
            heads=llm["num_attention_heads"],
            kv_heads=llm["num_key_value_heads"],
            head_dim=llm["head_dim"],
            ffn_dim=llm["intermediate_size"],
            norm_eps=float(llm["rms_norm_eps"]),
            qk_norm=True,
        )
        if config["audio_mask_id"] != config["audio_vocab_size"] - 1:
            raise ValueError(f"audio_mask_id is {config['audio_mask_id']!r}, and must be the last of the audio ids")
        return cls(
            backbone=backbone,
            rope_theta=float(rope["rope_theta"]),
            max_positions=int(llm["max_position_embeddings"]),
            text_vocab=llm["vocab_size"],
            codebooks=config["num_audio_codebook"],
            audio_vocab=config["audio_vocab_size"],
            mask_id=config["audio_mask_id"],
        )


class Backbone(Transformer):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.backbone, SITE)
        self.embed_tokens = ops.default.Embedding(config.text_vocab, config.backbone.dim)


class OmniVoiceModel(nn.Module):
    """Its state dict is the published `model.safetensors`, name for name."""

    codebook_layer_offsets: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        codes = config.codebooks * config.audio_vocab
        self.llm = Backbone(config)
        self.audio_embeddings = ops.default.Embedding(codes, config.backbone.dim)
        self.audio_heads = ops.default.Linear(config.backbone.dim, codes, bias=False)
        self.register_buffer("codebook_layer_offsets", torch.arange(config.codebooks) * config.audio_vocab)
        self.graphs = accel.StepGraphs("omnivoice.step")

    def embed_audio(self, codes: Tensor) -> Tensor:
        """From (..., codebooks, time) to (..., time, dim)."""
        embedded: Tensor = self.audio_embeddings(codes + self.codebook_layer_offsets[:, None])
        return embedded.sum(-3)

    def rope(self, positions: Tensor) -> Rope:
        table = Rope.at(positions, self.config.backbone.head_dim, self.config.rope_theta)
        return table.to(self.llm.norm.weight.dtype)

    def forward(self, x: Tensor, rope: Rope, mask_info: accel.MaskInfo, keep: Tensor | None = None) -> Tensor:
        """From embeddings (rows, time, dim) to logits (rows, time or kept positions, codebooks, audio_vocab)."""
        logits: Tensor = self.audio_heads(self.llm(x, rope, mask_info=mask_info, keep=keep))
        return torch.unflatten(logits, -1, (self.config.codebooks, self.config.audio_vocab))


def build_model(folder: Path) -> OmniVoiceModel:
    """The model that the folder's config describes, without weights."""
    path = folder / "config.json"
    with loading.reading(path):
        return OmniVoiceModel(ModelConfig.from_json(loading.read_json(path)))


def fill_model(model: OmniVoiceModel, state: Mapping[str, Tensor], source: Path, dtype: torch.dtype) -> None:
    derivable = {"codebook_layer_offsets": model.codebook_layer_offsets}
    loading.load_into(model, {**derivable, **state}, source=source, dtype=dtype)
    # Left mapped, it would keep the whole file in memory beside weights that were converted.
    model.codebook_layer_offsets = model.codebook_layer_offsets.clone()


def load_model(folder: Path, dtype: torch.dtype) -> OmniVoiceModel:
    model, path = build_model(folder), folder / "model.safetensors"
    fill_model(model, loading.load_state_dict(path), path, dtype)
    return model
