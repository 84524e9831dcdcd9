"""Upstream OmniVoice's training as a worker, with peft for LoRA. `training_native` answers the same calls."""

import random
import sys
from importlib import import_module
from typing import Any

import torch
from omnivoice.data.collator import PaddingDataCollator
from omnivoice.data.processor import OmniVoiceSampleProcessor
from omnivoice.models.omnivoice import OmniVoice
from omnivoice.utils.audio import load_audio
from safetensors.torch import load_file, save_file

from parity.serving import serve

_RATIOS = ("drop_cond_ratio", "language_ratio", "use_pinyin_ratio", "instruct_ratio", "only_instruct_ratio")
_TARGETS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj", "audio_heads"]
_ADAPTER_NAMES = {"lora_A.default.weight": "down", "lora_B.default.weight": "up"}


class Upstream:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.transformers = import_module("transformers")
        self.transformers.logging.disable_progress_bar()
        self.tokenizer = self.transformers.AutoTokenizer.from_pretrained(folder)

    def prepare(self, case: dict[str, Any]) -> object:
        """Load the model afresh and draw the batch. Answers with its text ids and its masks."""
        self.params = params = case["params"]
        self.model = OmniVoice.from_pretrained(self.folder, attn_implementation="sdpa", dtype=torch.float32, train=True)
        if case["method"] == "lora":
            peft = import_module("peft")
            config = peft.LoraConfig(r=params["lora_rank"], lora_alpha=params["lora_alpha"], target_modules=_TARGETS)
            peft.inject_adapter_in_model(config, self.model)
        self.weights = {_our_name(name): value for name, value in self.model.named_parameters() if value.requires_grad}
        self.optimizer = torch.optim.AdamW(
            self.weights.values(), lr=params["learning_rate"], weight_decay=params["weight_decay"]
        )
        processor = OmniVoiceSampleProcessor(
            self.tokenizer,
            self.model.config.num_audio_codebook,
            self.model.config.audio_mask_id,
            (params["prompt_ratio_min"], params["prompt_ratio_max"]),
            (params["mask_ratio_min"], params["mask_ratio_max"]),
            **{name: params[name] for name in _RATIOS},
        )
        random.seed(case["seed"])
        torch.manual_seed(case["seed"])
        rows = [processor({"label": row, "audio_tokens": torch.tensor(row["codes"])}) for row in case["rows"]]
        self.batch = PaddingDataCollator(processor, params["batch_tokens"])(rows)
        self.model.train()
        return [
            [row["input_ids"][0, ~row["audio_mask"]].tolist(), (row["labels"][:, row["audio_mask"]] != -100).tolist()]
            for row in rows
        ]

    def load_weights(self, path: str) -> None:
        for name, value in load_file(path).items():
            self.weights[name].data.copy_(value)

    def step(self, gradients_path: str | None = None) -> float:
        loss = self.model(**self.batch).loss
        loss.backward()
        if gradients_path:
            save_file({name: value.grad for name, value in self.weights.items()}, gradients_path)
        torch.nn.utils.clip_grad_norm_(self.weights.values(), self.params["max_grad_norm"])
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(loss.detach())

    def encode(self, path: str) -> object:
        folder = f"{self.folder}/audio_tokenizer"
        codec = self.transformers.HiggsAudioV2TokenizerModel.from_pretrained(folder)
        extractor = self.transformers.AutoFeatureExtractor.from_pretrained(folder)
        wave = torch.from_numpy(load_audio(path, extractor.sampling_rate))[0]
        # Its data reader does this, and cannot be imported without the libraries for its sharded archives.
        wave = wave / (wave.abs().max() + 1e-7) * 0.9
        values = extractor(raw_audio=wave.numpy(), sampling_rate=extractor.sampling_rate, return_tensors="pt")
        with torch.inference_mode():
            return codec.encode(values["input_values"]).audio_codes[0].tolist()


def _our_name(name: str) -> str:
    for theirs, ours in _ADAPTER_NAMES.items():
        name = name.replace(theirs, ours)
    return name


if __name__ == "__main__":
    sys.path.append(sys.argv[2])
    upstream = Upstream(sys.argv[1])
    serve({name: getattr(upstream, name) for name in ("prepare", "load_weights", "step", "encode")})
