"""Decoding: start with every code masked, and at each step keep the ones that the model is surest of."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from mizuoto.engines.omnivoice.model import OmniVoiceModel
from mizuoto.engines.omnivoice.settings import Settings
from mizuoto.nn.sampling import gumbel_scores, keep_top_k
from mizuoto.runtime import accel
from mizuoto.runtime.engine import EngineError

#: The share of a codebook that sampling chooses from.
_TOP_SHARE = 0.1


@dataclass(frozen=True)
class Job:
    """One chunk of speech to generate."""

    ids: Sequence[int]
    #: (codebooks, frames)
    reference: Tensor | None
    frames: int
    generator: torch.Generator


def schedule(slots: int, steps: int, shift: float) -> list[int]:
    """How many codes each step decides. The times are float32, as upstream's are: float64 can change a count."""
    even = torch.linspace(0, 1, steps + 1, dtype=torch.float32)
    times = (shift * even / (1 + (shift - 1) * even)).nan_to_num(1.0).tolist()
    counts, left = [], slots
    for start, end in pairwise(times[:-1]):
        counts.append(min(max(math.ceil(slots * (end - start)), 0), left))
        left -= counts[-1]
    return [*counts, left]


class Pack:
    """All jobs end to end in one row, without padding. Its shapes stay the same from step to step.

    Each job is its prompt and then its target. With guidance, every target follows once more, alone.
    """

    def __init__(self, model: OmniVoiceModel, jobs: Sequence[Job], guidance: float) -> None:
        self._model = model
        self._guidance = guidance
        device = model.codebook_layer_offsets.device
        prompts = [self._embed_prompt(job, device) for job in jobs]
        frames = [job.frames for job in jobs]
        self._passes = 2 if guidance else 1
        if guidance:
            prompts += [prompt[:0] for prompt in prompts]
        sequences = [
            torch.cat([prompt, prompt.new_zeros(count, prompt.shape[1])])
            for prompt, count in zip(prompts, frames * self._passes, strict=True)
        ]
        lengths = tuple(len(sequence) for sequence in sequences)
        targets = zip(accumulate(lengths), frames * self._passes, strict=True)
        self._embeddings = torch.cat(sequences)
        self._targets = torch.cat([torch.arange(end - count, end) for end, count in targets]).to(device)
        self._rope = model.rope(torch.cat([torch.arange(length) for length in lengths]).to(device))
        self._mask_info = accel.MaskInfo(packed=lengths)

    def _embed_prompt(self, job: Job, device: torch.device) -> Tensor:
        text: Tensor = self._model.llm.embed_tokens(torch.tensor(job.ids, device=device))
        return text if job.reference is None else torch.cat([text, self._model.embed_audio(job.reference.to(device))])

    def log_probabilities(self, codes: Tensor) -> Tensor:
        """From all targets' codes (codebooks, frames) to (codebooks, frames, audio_vocab). Never waits on the host."""
        self._embeddings[self._targets] = self._model.embed_audio(codes).repeat(self._passes, 1)
        logits: Tensor = self._model(self._embeddings[None], self._rope, self._mask_info, self._targets)[0]
        scores = logits.float().log_softmax(-1)
        if self._guidance:
            prompted, alone = scores.chunk(2)
            scores = (prompted - alone).mul_(self._guidance).add_(prompted).log_softmax(-1)
        scores[..., self._model.config.mask_id] = -math.inf
        return scores.transpose(0, 1)


@torch.inference_mode()
def unmask(
    model: OmniVoiceModel, jobs: Sequence[Job], settings: Settings, after_step: Callable[[], None]
) -> list[Tensor]:
    """Each job's codes, (codebooks, frames)."""
    config = model.config
    frames = [job.frames for job in jobs]
    pack = Pack(model, jobs, settings.guidance_scale)
    codes = model.codebook_layer_offsets.new_full((config.codebooks, sum(frames)), config.mask_id)
    schedules = [schedule(config.codebooks * count, settings.num_step, settings.t_shift) for count in frames]
    overflowed = codes.new_zeros((), dtype=torch.bool)
    for counts in zip(*schedules, strict=True):
        if any(counts):
            scores = pack.log_probabilities(codes)
            overflowed |= scores[..., 0].isnan().any()
            for job, count, own, own_scores in zip(
                jobs, counts, codes.split(frames, 1), scores.split(frames, 1), strict=True
            ):
                if count:
                    _decide(own, own_scores, count, config.mask_id, settings, job.generator)
        after_step()
    if overflowed:
        raise EngineError(
            f"OmniVoice's scores overflowed, in {model.llm.norm.weight.dtype} at guidance {settings.guidance_scale:g}.",
            {"hint": "Use --dtype float32, or a lower guidance_scale."},
        )
    return list(codes.split(frames, 1))


def _decide(
    codes: Tensor, scores: Tensor, count: int, mask_id: int, settings: Settings, generator: torch.Generator
) -> None:
    """Fill in `count` of the masked codes."""

    def with_noise(values: Tensor, temperature: float) -> Tensor:
        uniform = torch.rand(values.shape, generator=generator, device=values.device, dtype=torch.float32)
        return gumbel_scores(values, temperature, uniform)

    confidence, choices = scores.max(-1)
    if settings.class_temperature > 0:
        likeliest = keep_top_k(scores, math.ceil(_TOP_SHARE * scores.shape[-1]))
        choices = with_noise(likeliest, settings.class_temperature).argmax(-1)
    depth = torch.arange(len(codes), device=codes.device)[:, None]
    priority = confidence - depth * settings.layer_penalty_factor
    if settings.position_temperature > 0:
        priority = with_noise(priority, settings.position_temperature)
    # Kept finite, so that however extreme the settings, a masked slot always beats a decided one.
    priority = priority.nan_to_num().masked_fill(codes != mask_id, -math.inf)
    chosen = priority.flatten().topk(count).indices
    codes.copy_(codes.flatten().scatter(0, chosen, choices.flatten()[chosen]).view_as(codes))
