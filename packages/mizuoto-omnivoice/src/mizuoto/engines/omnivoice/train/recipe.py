"""From an utterance to an exercise: what the model is told, and which codes it must fill in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from random import Random
from typing import Any, Self

import torch
from torch import Tensor

from mizuoto.engines.omnivoice.prompt import PromptWriter


@dataclass(frozen=True, kw_only=True)
class Utterance:
    #: (codebooks, frames)
    codes: Tensor
    text: str
    pinyin: str | None = None
    language: str | None = None
    instruct: str | None = None


@dataclass(frozen=True)
class Exercise:
    #: The style and the text. Empty where the conditions are dropped, as they are for guidance.
    ids: Sequence[int]
    #: (codebooks, frames), both
    codes: Tensor
    masked: Tensor


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Upstream's ratios, under its names."""

    drop_cond_ratio: float
    prompt_ratio_min: float
    prompt_ratio_max: float
    mask_ratio_min: float
    mask_ratio_max: float
    language_ratio: float
    instruct_ratio: float
    only_instruct_ratio: float
    use_pinyin_ratio: float

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        return cls(**{field.name: params[field.name] for field in fields(cls)})

    def exercises(self, utterances: Sequence[Utterance], writer: PromptWriter, seed: int) -> list[Exercise]:
        """Both streams are drawn from in upstream's order, so that one seed gives upstream's batch."""
        coin, generator = Random(seed), torch.Generator().manual_seed(seed)
        return [self._exercise(utterance, writer, coin, generator) for utterance in utterances]

    def _exercise(
        self, utterance: Utterance, writer: PromptWriter, coin: Random, generator: torch.Generator
    ) -> Exercise:
        conditioned = coin.random() >= self.drop_cond_ratio
        prompt_share, ids = 0.0, []
        if conditioned:
            prompt_share = coin.uniform(self.prompt_ratio_min, self.prompt_ratio_max)
            language = utterance.language if coin.random() < self.language_ratio else None
            instructed = coin.random() < self.instruct_ratio
            if instructed and coin.random() < self.only_instruct_ratio:
                prompt_share = 0.0
            ids = writer.style_ids(language, utterance.instruct if instructed else None, denoise=False)
        mask_share = coin.uniform(self.mask_ratio_min, self.mask_ratio_max)
        spelt = utterance.pinyin if utterance.pinyin and coin.random() < self.use_pinyin_ratio else utterance.text
        if conditioned:
            ids += writer.text_ids(spelt, raw=False)
        masked = torch.zeros_like(utterance.codes, dtype=torch.bool)
        after_prompt = masked[:, int(masked.shape[1] * prompt_share) :]
        after_prompt.copy_(torch.rand(after_prompt.shape, generator=generator, dtype=torch.float32) < mask_share)
        return Exercise(ids, utterance.codes.long(), masked)
