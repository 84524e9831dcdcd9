"""Generating frames: the loop around the model's step, with the cache, the random draws and the waits on the device."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from mizuoto.core.inference import RequestContext
from mizuoto.nn.cache import StaticCache, bucket
from mizuoto_fishspeech.model import LanguageModel
from mizuoto_fishspeech.sampling import REPETITION_WINDOW, Sampler

#: Columns of a prompt that are read at once. It bounds the memory, and the wait for a cancel.
PROMPT_BLOCK = 256


@dataclass(frozen=True)
class Frame:
    #: On the CPU: the main token, then the codes.
    column: Tensor
    #: The frame that closes a chunk is never heard, whether the model chose to end or the limit stopped it.
    closing: bool


@dataclass(frozen=True)
class Prefix:
    """The start of a prompt and the cache's slots for it, both on the CPU."""

    columns: Tensor
    slots: Tensor


class FrameGenerator:
    """One request's state. What a prompt shares with the one before it, and with its speech, is not read again."""

    def __init__(self, model: LanguageModel, sampler: Sampler, ctx: RequestContext) -> None:
        self._model = model
        self._sampler = sampler
        self._ctx = ctx
        self._random = ctx.generator_for(model.device)
        self._noise = model.new_noise()
        self.cache = StaticCache(model.slow.config, bucket(1), model.dtype, model.device)
        #: The columns that the cache holds.
        self._cached = torch.empty(1 + model.config.num_codebooks, 0, dtype=torch.long)

    def read_prefix(self, columns: Tensor) -> Prefix:
        """Read the start of the prompts to come, in a form that a later request can `resume` from."""
        self._read(columns)
        return Prefix(columns, self.cache.slots[..., : columns.shape[1], :].to("cpu", copy=True))

    def resume(self, prefix: Prefix) -> None:
        length = prefix.columns.shape[1]
        self.cache.reserve(length)
        self.cache.slots[..., :length, :] = prefix.slots
        self._cached = prefix.columns

    def frames(self, prompt: Tensor, max_new_tokens: int, *, raw: bool = False) -> Iterator[Frame]:
        """The frames that answer `prompt`, up to the closing one. A limit of 0 means the end of the context."""
        model, start = self._model, prompt.shape[1]
        room = model.config.max_seq_len - start
        limit = min(max_new_tokens or room, room)
        recent = torch.full((REPETITION_WINDOW,), -1, device=model.device)
        state = self._read(prompt)
        self._noise.draw(self._random)
        # Upstream lets the first frame be the end of the turn, then plays it as a sound and goes on.
        column = model.sample(state, recent, self._sampler, self._noise, may_end=raw)
        for index in range(limit):
            seen = column.cpu()
            # As upstream has it, a chunk's first frame neither ends it nor counts as recent.
            closing = index + 1 == limit or (index > 0 and int(seen[0]) == model.config.end_id)
            yield Frame(seen, closing)
            if closing:
                return
            self._ctx.check_cancel()
            if index > 0:
                recent = torch.cat((recent[1:], column[:1]))
            self.cache.reserve(start + index + 1)
            self._noise.draw(self._random)
            position = torch.full((1,), start + index, device=model.device)
            column = model.step(column, position, self.cache, recent, self._sampler, self._noise)
            self._cached = torch.cat((self._cached, seen[:, None]), dim=1)

    def _read(self, columns: Tensor) -> Tensor:
        """Bring the cache up to `columns`, and return the state after the last, which is always read."""
        device, length = self._model.device, columns.shape[1]
        overlap = min(self._cached.shape[1], length - 1)
        shared = int((self._cached[:, :overlap] == columns[:, :overlap]).all(0).cumprod(0).sum())
        self.cache.reserve(length)
        for start in range(shared, length, PROMPT_BLOCK):
            self._ctx.check_cancel()
            end = min(start + PROMPT_BLOCK, length)
            positions = torch.arange(start, end, device=device)
            state = self._model.read(columns[:, start:end].to(device), positions, self.cache)
        self._cached = columns
        return state
