"""From the published files to our modules. Every quirk of their names and layouts is here."""

import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from mizuoto.nn.transformer import Transformer
from mizuoto.runtime import loading
from mizuoto_fishspeech.codec import Codec
from mizuoto_fishspeech.config import CodecConfig
from mizuoto_fishspeech.model import LanguageModel

#: Patterns and their replacements, applied in order.
Renames = list[tuple[str, str]]

_LAYER_NAMES: Renames = [
    (r"\.attention\.wo\.", ".self_attn.o_proj."),
    (r"\.attention\.", ".self_attn."),
    (r"\.feed_forward\.w1\.", ".mlp.gate_proj."),
    (r"\.feed_forward\.w3\.", ".mlp.up_proj."),
    (r"\.feed_forward\.w2\.", ".mlp.down_proj."),
    (r"\.attention_norm\.", ".input_layernorm."),
    (r"\.ffn_norm\.", ".post_attention_layernorm."),
    (r"\.attention_layer_scale\.gamma", ".attn_scale"),
    (r"\.ffn_layer_scale\.gamma", ".mlp_scale"),
]
_MODEL_NAMES: Renames = [
    (r"^text_model\.model\.embeddings\.", "token_embeddings."),
    (r"^text_model\.model\.", "slow."),
    (r"^audio_decoder\.codebook_embeddings\.", "code_embeddings."),
    (r"^audio_decoder\.embeddings\.", "fast_embeddings."),
    (r"^audio_decoder\.output\.", "fast_head."),
    (r"^audio_decoder\.", "fast."),
    *_LAYER_NAMES,
]
_QUANTIZER_NAMES: Renames = [
    (r"^quantizer\.semantic_quantizer\.quantizers\.0\.", "semantic."),
    (r"^quantizer\.quantizer\.", "residual."),
    (r"^quantizer\.(pre|post)_module\.", r"\1_module.stack."),
    (r"^quantizer\.(down|up)sample\.(\d+)\.0\.", r"\1sample.\2.conv."),
    (r"^quantizer\.(down|up)sample\.(\d+)\.1\.", r"\1sample.\2.mix."),
    (r"\.(in|out)_proj\.", r".project_\1."),
]
_UNIT_PARTS = ("snake1", "conv1", "snake2", "conv2")
#: Stored tables that would limit the length. Upstream ignores them too.
_CODEC_UNUSED = ("*.freqs_cis", "*.causal_mask")


def _renamed(state: Mapping[str, Tensor], renames: Renames) -> dict[str, Tensor]:
    compiled = [(re.compile(pattern), replacement) for pattern, replacement in renames]
    renamed = {}
    for name, tensor in state.items():
        for pattern, replacement in compiled:
            name = pattern.sub(replacement, name, count=1)
        renamed[name] = tensor
    return renamed


def _split_qkv(state: dict[str, Tensor], model: torch.nn.Module) -> None:
    """Replace each fused projection by three views of it. One of the wrong size is left for `load_into` to name."""
    for prefix, stack in model.named_modules():
        if not isinstance(stack, Transformer):
            continue
        config = stack.config
        sizes = [heads * config.head_dim for heads in (config.heads, config.kv_heads, config.kv_heads)]
        for layer in range(config.layers):
            stem = f"{prefix}.layers.{layer}.self_attn"
            fused = state.get(f"{stem}.wqkv.weight")
            if fused is not None and fused.shape[:1] == (sum(sizes),):
                del state[f"{stem}.wqkv.weight"]
                state |= {
                    f"{stem}.{part}_proj.weight": rows for part, rows in zip("qkv", fused.split(sizes), strict=True)
                }


def model_state(stored: Mapping[str, Tensor], model: LanguageModel) -> dict[str, Tensor]:
    """The stored tensors under the model's names. Only the head is copied."""
    state = _renamed(stored, _MODEL_NAMES)
    _split_qkv(state, model)
    embeddings = state.get("token_embeddings.weight")
    if embeddings is not None and embeddings.shape == model.token_embeddings.weight.shape:
        state["slow_head.weight"] = embeddings[model.live_ids.to(embeddings.device)]
    return state


def _dac_names(config: CodecConfig) -> dict[str, str]:
    """Upstream numbers the parts of its encoder and decoder. This maps each one's prefix to ours."""

    def units(theirs: str, first: int, ours: str) -> dict[str, str]:
        return {
            f"{theirs}.{first + unit}.block.{index}": f"{ours}.res_unit{unit + 1}.{part}"
            for unit in range(3)
            for index, part in enumerate(_UNIT_PARTS)
        }

    names: dict[str, str] = {}
    for side, blocks in (("encoder.block", len(config.encoder_rates)), ("decoder.model", len(config.decoder_rates))):
        ours = side.partition(".")[0]
        names |= {f"{side}.0": f"{ours}.conv1", f"{side}.{blocks + 1}": f"{ours}.snake1"}
        names[f"{side}.{blocks + 2}"] = f"{ours}.conv2"
    place = 0
    for number, layers in enumerate(config.encoder_transformer_layers, start=1):
        theirs, ours = f"encoder.block.{number}.block", f"encoder.block.{place}"
        names |= units(theirs, 0, ours) | {f"{theirs}.3": f"{ours}.snake1", f"{theirs}.4": f"{ours}.conv1"}
        names[f"{theirs}.5"] = f"encoder.block.{place + 1}.stack"
        place += 2 if layers else 1
    for place in range(len(config.decoder_rates)):
        theirs, ours = f"decoder.model.{place + 1}.block", f"decoder.block.{place}"
        names |= units(theirs, 2, ours) | {f"{theirs}.0": f"{ours}.snake1", f"{theirs}.1": f"{ours}.conv_t1"}
    return names


def fill_codec(codec: Codec, stored: Mapping[str, Tensor], source: Path | str) -> None:
    """Load `codec.pth`'s tensors, as float32 at every precision: bfloat16 convolutions are slower on a CPU."""
    if any(name.startswith("generator.") for name in stored):  # a training checkpoint, with its discriminators
        stored = {name.removeprefix("generator."): stored[name] for name in stored if name.startswith("generator.")}
    prefixes = _dac_names(codec.config)
    numbered = re.compile(r"(?:encoder\.block|decoder\.model)(?:\.\d+)(?:\.block\.\d+)*")
    state = {}
    for name, tensor in loading.fold_weight_norm(stored).items():
        name = re.sub(r"\.conv\.(weight|bias)$", r".\1", name)
        if prefix := numbered.match(name):
            name = prefixes.get(prefix[0], prefix[0]) + name[prefix.end() :]
        state[name] = tensor.squeeze(-1) if name.endswith(("in_proj.weight", "out_proj.weight")) else tensor
    state = _renamed(state, [*_QUANTIZER_NAMES, *_LAYER_NAMES])
    _split_qkv(state, codec)
    loading.load_into(codec, state, source=source, dtype=torch.float32, ignore=_CODEC_UNUSED)
