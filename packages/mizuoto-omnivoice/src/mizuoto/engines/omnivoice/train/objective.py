"""The loss: each codebook's mean cross-entropy over the batch's masked codes, weighted by codebook."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from mizuoto.engines.omnivoice.model import OmniVoiceModel
from mizuoto.engines.omnivoice.prompt import PromptWriter
from mizuoto.engines.omnivoice.train.recipe import Exercise, Recipe, Utterance
from mizuoto.runtime import accel
from mizuoto.training.objective import Objective


@dataclass(frozen=True)
class Item:
    exercise: Exercise
    #: (codebooks, frames): what each code counts for in its batch's loss.
    weights: Tensor

    def __len__(self) -> int:
        return len(self.exercise.ids) + self.weights.shape[1]


class MaskedCodes(Objective[Item]):
    def __init__(
        self,
        model: OmniVoiceModel,
        writer: PromptWriter,
        codebook_weights: Sequence[float],
        recipe: Recipe,
        utterances: Sequence[Utterance],
    ) -> None:
        super().__init__()
        self.model = model
        self._writer, self._recipe, self._utterances = writer, recipe, utterances
        self._shares = torch.tensor([weight / sum(codebook_weights) for weight in codebook_weights])
        self.lengths = [
            len(writer.style_ids(utterance.language, utterance.instruct, denoise=False))
            + len(writer.text_ids(utterance.text, raw=False))
            + utterance.codes.shape[1]
            for utterance in utterances
        ]

    def draw(self, indices: Sequence[int], seed: int) -> list[Item]:
        exercises = self._recipe.exercises([self._utterances[index] for index in indices], self._writer, seed)
        counts = torch.cat([exercise.masked for exercise in exercises], 1).sum(1)
        each = (self._shares / counts.clamp(min=1))[:, None]
        return [Item(exercise, exercise.masked * each) for exercise in exercises]

    def forward(self, items: Sequence[Item]) -> Tensor:
        """The items lie end to end without padding, and the heads see only the frames that have a masked code."""
        model, device = self.model, self.model.codebook_layer_offsets.device
        exercises = [item.exercise for item in items]
        codes = torch.cat([exercise.codes for exercise in exercises], 1)
        masked = torch.cat([exercise.masked for exercise in exercises], 1)
        ids = torch.tensor([index for exercise in exercises for index in exercise.ids], dtype=torch.int64)
        texts = model.llm.embed_tokens(ids.to(device)).split([len(exercise.ids) for exercise in exercises])
        audio = model.embed_audio(codes.masked_fill(masked, model.config.mask_id).to(device))
        clips = audio.split([exercise.codes.shape[1] for exercise in exercises])
        x = torch.cat([part for pair in zip(texts, clips, strict=True) for part in pair])

        lengths = tuple(map(len, items))
        rope = model.rope(torch.cat([torch.arange(length) for length in lengths]).to(device))
        keep = torch.cat([functional.pad(exercise.masked.any(0), (len(exercise.ids), 0)) for exercise in exercises])
        logits: Tensor = model(x[None], rope, accel.MaskInfo(packed=lengths), keep.nonzero()[:, 0].to(device))[0]

        scored = masked.any(0)
        targets = codes[:, scored].T.flatten().to(device)
        weights = torch.cat([item.weights for item in items], 1)[:, scored].T.flatten().to(device)
        return (functional.cross_entropy(logits.flatten(0, 1).float(), targets, reduction="none") * weights).sum()

    def blocks(self) -> Iterable[nn.Module]:
        return self.model.llm.layers
