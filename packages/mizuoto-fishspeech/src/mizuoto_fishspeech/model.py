"""The language model: a slow transformer picks each frame's main token, and a fast one fills in its other codes.

A column is a token id above one code for each codebook. Under text, the codes are unused. No method here waits for
the device, draws a random number, or has shapes that depend on more than its arguments' shapes.
"""

import math

import torch
from torch import Tensor, nn

from mizuoto.nn.cache import StaticCache
from mizuoto.nn.transformer import Transformer, TransformerConfig
from mizuoto.runtime import accel, ops
from mizuoto_fishspeech.config import ModelConfig, StackConfig
from mizuoto_fishspeech.rope import rounded_rope
from mizuoto_fishspeech.sampling import Noise, Sampler


def _plain_attention(
    q: Tensor, k: Tensor, v: Tensor, /, *, mask: Tensor | None, causal: bool, scale: float | None
) -> Tensor:
    """Upstream's fast transformer multiplies attention out, in the model's own precision."""
    scores = q.unflatten(1, (k.shape[1], -1)) @ k[:, :, None].mT * (scale or q.shape[-1] ** -0.5)
    if causal:
        mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).tril()
    if mask is not None:
        scores = scores.flatten(1, 2).masked_fill(~mask, -torch.inf).view_as(scores)
    return (scores.softmax(-1) @ v[:, :, None]).flatten(1, 2)


SLOW_SITE = accel.Site("fishspeech.slow")
FAST_SITE = accel.Site("fishspeech.fast", reference=_plain_attention)


def _transformer(stack: StackConfig, norm_eps: float, site: accel.Site) -> Transformer:
    config = TransformerConfig(
        dim=stack.dim,
        layers=stack.n_layer,
        heads=stack.n_head,
        kv_heads=stack.n_local_heads,
        head_dim=stack.head_dim,
        ffn_dim=stack.intermediate_size,
        norm_eps=norm_eps,
        qk_norm=stack.attention_qk_norm,
    )
    return Transformer(config, site)


class LanguageModel(nn.Module):
    #: The token ids that can be sampled: the end of a turn, then the semantic ones.
    live_ids: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        slow, fast = config.slow, config.fast
        live_ids = torch.tensor([config.end_id, *range(config.first_semantic_id, config.last_semantic_id + 1)])
        self.register_buffer("live_ids", live_ids, persistent=False)
        self.token_embeddings = ops.default.Embedding(slow.vocab_size, slow.dim)
        self.code_embeddings = ops.default.Embedding(config.num_codebooks * fast.vocab_size, slow.dim)
        self.slow = _transformer(slow, config.norm_eps, SLOW_SITE)
        #: The rows of `token_embeddings` for `live_ids`: 4,097 of the published 155,776.
        self.slow_head = ops.default.Linear(slow.dim, len(live_ids), bias=False)
        self.fast_embeddings = ops.default.Embedding(fast.vocab_size, fast.dim)
        self.fast = _transformer(fast, config.norm_eps, FAST_SITE)
        self.fast_head = ops.default.Linear(fast.dim, fast.vocab_size, bias=False)

    @property
    def dtype(self) -> torch.dtype:
        return self.token_embeddings.weight.dtype

    @property
    def device(self) -> torch.device:
        return self.token_embeddings.weight.device

    def new_noise(self) -> Noise:
        config = self.config
        return Noise(
            torch.empty(2, config.slow.vocab_size, dtype=torch.float32, device=self.device),
            torch.empty(config.num_codebooks - 1, config.fast.vocab_size, dtype=torch.float32, device=self.device),
        )

    def read(self, columns: Tensor, positions: Tensor, cache: StaticCache) -> Tensor:
        """Put `columns`, (1 + codebooks, time), into the cache at `positions`. Returns the state after the last."""
        config = self.config
        x = self._embed(columns)
        rope = rounded_rope(positions, config.slow.head_dim, config.rope_base)
        last = torch.full((1,), len(positions) - 1, device=positions.device) if len(positions) > 1 else None
        state: Tensor = self.slow(x[None], rope, mask=cache.mask(positions), caches=cache.writing(positions), keep=last)
        return state

    def sample(self, state: Tensor, recent: Tensor, sampler: Sampler, noise: Noise, may_end: bool = True) -> Tensor:
        """The column that follows `state`. A main token that is among `recent` is drawn again."""
        logits = self.slow_head(state)[0, 0]
        if not may_end:
            logits[0] = -torch.inf
        first_draw, second_draw = noise.main[:, self.live_ids]
        token = self.live_ids[sampler.pick(logits, first_draw)]
        redrawn = self.live_ids[sampler.for_redraw().pick(logits, second_draw)]
        token = torch.where(self._is_semantic(token) & (recent == token).any(), redrawn, token)
        code = (token - self.config.first_semantic_id).clamp(0, self.config.fast.vocab_size - 1)
        return torch.cat((token, *self._fill_codes(state, code, sampler, noise)))

    def step(
        self, column: Tensor, position: Tensor, cache: StaticCache, recent: Tensor, sampler: Sampler, noise: Noise
    ) -> Tensor:
        """One frame: the column that follows `column`, which stands at `position`."""
        return self.sample(self.read(column[:, None], position, cache), recent, sampler, noise)

    def _is_semantic(self, tokens: Tensor) -> Tensor:
        return (tokens >= self.config.first_semantic_id) & (tokens <= self.config.last_semantic_id)

    def _embed(self, columns: Tensor) -> Tensor:
        tokens, codes = columns[0], columns[1:]
        first_rows = torch.arange(len(codes), device=codes.device)[:, None] * self.config.fast.vocab_size
        text = self.token_embeddings(tokens)
        audio = (text + self.code_embeddings(codes + first_rows).sum(0)) / math.sqrt(len(columns))
        return torch.where(self._is_semantic(tokens)[:, None], audio, text)

    def _fill_codes(self, state: Tensor, first_code: Tensor, sampler: Sampler, noise: Noise) -> list[Tensor]:
        config = self.config
        cache = StaticCache(self.fast.config, config.num_codebooks, state.dtype, state.device)
        # The state and the first code go in together, which saves one of ten passes over the weights.
        x = torch.cat((state, self.fast_embeddings(first_code)[None]), dim=1)
        positions = torch.arange(2, device=state.device)
        codes = [first_code]
        for uniform in noise.codes:
            rope = rounded_rope(positions, config.fast.head_dim, config.rope_base)
            x = self.fast(x, rope, mask=cache.mask(positions), caches=cache.writing(positions))
            codes.append(sampler.pick(self.fast_head(x[:, -1])[0], uniform))
            x, positions = self.fast_embeddings(codes[-1])[None], positions[-1:] + 1
        return codes
