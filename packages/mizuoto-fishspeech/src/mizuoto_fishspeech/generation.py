"""Generating frames: the loop around the model's step, with the cache, the random draws and the waits on the device."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from mizuoto.core.inference import RequestContext
from mizuoto.nn.cache import StaticCache, bucket
from mizuoto_fishspeech.model import LanguageModel
from mizuoto_fishspeech.prefixes import Prefix
from mizuoto_fishspeech.sampling import REPETITION_WINDOW

#: Columns of a prompt that are read at once, which bounds the memory.
PROMPT_BLOCK = 512
#: On a GPU, capturing the step for one more length costs more than attending over this many empty slots.
FEWEST_GPU_SLOTS = 1024
#: A larger cache is freed when its request ends. This is 300 MB at the published size.
MOST_SPARE_SLOTS = 2048


@dataclass(frozen=True)
class Frame:
    #: On the CPU: the main token, then the codes.
    column: Tensor
    #: The frame that closes a chunk is never heard, whether the model chose to end or the limit stopped it.
    closing: bool


def slots_for(length: int, device: torch.device) -> int:
    """How many slots a step attends over. Earlier requests have no say in it, as it changes the rounding."""
    return bucket(length if device.type == "cpu" else max(length, FEWEST_GPU_SLOTS))


def step(
    model: LanguageModel,
    cache: StaticCache,
    column: Tensor,
    position: Tensor,
    recent: Tensor,
    settings: Tensor,
    main_noise: Tensor,
    code_noise: Tensor,
) -> Tensor:
    """One frame, as it is captured: the column that follows `column`, which stands at `position`."""
    state = model.advance(column, position, cache)
    return model.sample(state, recent, settings, main_noise, code_noise, may_end=True)


class FrameGenerator:
    """One request's state. What a prompt shares with the one before it, and with its speech, is not read again."""

    def __init__(self, model: LanguageModel, settings: Tensor, ctx: RequestContext) -> None:
        self._model = model
        self._settings = settings.to(model.device)
        self._ctx = ctx
        self._random = ctx.generator_for(model.device)
        self.cache = model.spare_cache.take() or StaticCache.empty(model.slow.config, 0, model.dtype, model.device)
        #: The columns that the cache holds.
        self._cached = torch.empty(1 + model.config.num_codebooks, 0, dtype=torch.long)

    def close(self) -> None:
        # The request may have been abandoned long ago, and the model moved since.
        if self.cache.capacity <= MOST_SPARE_SLOTS and self.cache.slots.device == self._model.device:
            self._model.spare_cache.keep(self.cache)

    def read_prefix(self, columns: Tensor) -> Tensor:
        """Read the start of the prompts to come. Returns its slots, from which a later request can `resume`."""
        self._read(columns)
        return self.cache.first(columns.shape[1]).slots

    def resume(self, prefix: Prefix) -> None:
        length = prefix.columns.shape[1]
        self._cache_for(length).first(length).slots.copy_(prefix.slots)
        self._cached = prefix.columns

    def frames(self, prompt: Tensor, max_new_tokens: int, *, raw: bool = False) -> Iterator[Frame]:
        """The frames that answer `prompt`, up to the closing one. A limit of 0 means the end of the context."""
        model, start = self._model, prompt.shape[1]
        room = model.config.max_seq_len - start
        limit = min(max_new_tokens or room, room)
        recent = torch.full((REPETITION_WINDOW,), -1, device=model.device)
        # Upstream lets the first frame be the end of the turn, then plays it as a sound and goes on.
        column = model.sample(self._read(prompt), recent, self._settings, *self._draw(), may_end=raw)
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
            cache = self._cache_for(start + index + 1)
            inputs = column, torch.full((1,), start + index, device=model.device), recent, self._settings, *self._draw()
            column = model.graphs(partial(step, model, cache), *inputs, state=(cache.slots,), warn=self._ctx.warn)
            self._cached = torch.cat((self._cached, seen[:, None]), dim=1)

    def _draw(self) -> tuple[Tensor, Tensor]:
        """A frame's random numbers in upstream's order, row by row: on CUDA they depend on the size of each call."""
        config, device = self._model.config, self._model.device
        main = torch.empty(2, config.slow.vocab_size, dtype=torch.float32, device=device)
        codes = torch.empty(config.num_codebooks - 1, config.fast.vocab_size, dtype=torch.float32, device=device)
        for row in (*main, *codes):
            row.uniform_(generator=self._random)
        return main[:, self._model.live_ids], codes

    def _cache_for(self, length: int) -> StaticCache:
        slots = slots_for(length, self._model.device)
        self.cache = self.cache.grown(slots)
        return self.cache.first(slots)

    def _read(self, columns: Tensor) -> Tensor:
        """Bring the cache up to `columns`, and return the state after the last, which is always read."""
        model, length = self._model, columns.shape[1]
        overlap = min(self._cached.shape[1], length - 1)
        shared = int((self._cached[:, :overlap] == columns[:, :overlap]).all(0).cumprod(0).sum())
        cache = self._cache_for(length)
        with ExitStack() as hooks:
            # A CPU takes many seconds over a block, which is too long for a cancel to wait.
            for layer in model.slow.layers:
                hooks.enter_context(layer.register_forward_pre_hook(lambda *_: self._ctx.check_cancel()))
            for start in range(shared, length, PROMPT_BLOCK):
                end = min(start + PROMPT_BLOCK, length)
                state = model.read(columns[:, start:end].to(model.device), cache.first(end))
        self._cached = columns
        return state
