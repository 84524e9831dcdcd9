"""The language model: a slow transformer picks each frame's main token, and a fast one fills in its other codes.

A column is a token id above one code for each codebook. Under text, the codes are unused. No method here waits for
the device, draws a random number, or has shapes that depend on more than its arguments' shapes.
"""

import math

import torch
from torch import Tensor, nn

from mizuoto.nn.cache import SpareCache, StaticCache
from mizuoto.nn.decoder import Decoder
from mizuoto.nn.rope import Rope
from mizuoto.nn.transformer import Transformer, TransformerConfig
from mizuoto.runtime import accel, ops
from mizuoto_fishspeech.config import ModelConfig, StackConfig
from mizuoto_fishspeech.rope import rounded_rope
from mizuoto_fishspeech.sampling import pick


def _plain_attention(
    q: Tensor, k: Tensor, v: Tensor, /, *, mask: Tensor | None, causal: bool, scale: float | None
) -> Tensor:
    """Upstream's fast transformer multiplies attention out, in the model's own precision."""
    scores: Tensor = q.unflatten(1, (k.shape[1], -1)) @ k[:, :, None].mT * (scale or q.shape[-1] ** -0.5)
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
        self._decode_slow, self._decode_fast = Decoder(self.slow), Decoder(self.fast)
        self.graphs = accel.StepGraphs("fishspeech.frame")
        self.spare_cache = SpareCache()

    @property
    def dtype(self) -> torch.dtype:
        """The activations' type. Under int8, the embeddings and heads keep the checkpoint's."""
        return self.slow.norm.weight.dtype

    @property
    def device(self) -> torch.device:
        return self.slow.norm.weight.device

    def read(self, columns: Tensor, cache: StaticCache) -> Tensor:
        """Put `columns`, (1 + codebooks, time), into the cache's last slots. Returns the state after the last."""
        count = columns.shape[1]
        positions = torch.arange(cache.capacity - count, cache.capacity, device=columns.device)
        state: Tensor = self.slow(
            self._embed(columns)[None],
            rounded_rope(positions, self.config.slow.head_dim, self.config.rope_base),
            mask_info=accel.MaskInfo(causal=True),
            caches=cache.writing(positions),
            keep=torch.full((1,), count - 1, device=columns.device),
        )
        return state

    def advance(self, column: Tensor, position: Tensor, cache: StaticCache) -> Tensor:
        """`read` for one column, at a position that is data."""
        x = self._embed(column[:, None])[None]
        rope = rounded_rope(position, self.config.slow.head_dim, self.config.rope_base)
        return self._decode_slow(x, rope, cache, position)

    def sample(
        self, state: Tensor, recent: Tensor, settings: Tensor, main_noise: Tensor, code_noise: Tensor, may_end: bool
    ) -> Tensor:
        """The column that follows `state`. A main token that is among `recent` is drawn again.

        `main_noise` has two rows over `live_ids`, and `code_noise` one over the codes for each codebook but the first.
        """
        logits = _scores(self.slow_head, state)
        if not may_end:
            logits = logits.masked_fill(self.live_ids == self.config.end_id, -torch.inf)
        token, redrawn = self.live_ids[pick(logits, settings, main_noise)].split(1)
        token = torch.where(self._is_semantic(token) & (recent == token).any(), redrawn, token)
        code = (token - self.config.first_semantic_id).clamp(0, self.config.fast.vocab_size - 1)
        return torch.cat((token, *self._fill_codes(state, code, settings[:1], code_noise)))

    def _is_semantic(self, tokens: Tensor) -> Tensor:
        return (tokens >= self.config.first_semantic_id) & (tokens <= self.config.last_semantic_id)

    def _embed(self, columns: Tensor) -> Tensor:
        tokens, codes = columns[0], columns[1:]
        first_rows = torch.arange(len(codes), device=codes.device)[:, None] * self.config.fast.vocab_size
        text = self.token_embeddings(tokens).to(self.dtype)
        audio = (text + self.code_embeddings(codes + first_rows).to(self.dtype).sum(0)) / math.sqrt(len(columns))
        return torch.where(self._is_semantic(tokens)[:, None], audio, text)

    def _fill_codes(self, state: Tensor, first_code: Tensor, settings: Tensor, noise: Tensor) -> list[Tensor]:
        config = self.config
        cache = StaticCache.empty(self.fast.config, config.num_codebooks, state.dtype, state.device)
        positions = torch.arange(config.num_codebooks, device=state.device)
        table = rounded_rope(positions, config.fast.head_dim, config.rope_base)
        codes = [first_code]
        for position, uniform in enumerate(noise.split(1), start=1):
            x, span = self.fast_embeddings(codes[-1])[None].to(state.dtype), slice(position, position + 1)
            if position == 1:  # the state goes in with the first code, which saves one of ten passes over the weights
                x, span = torch.cat((state, x), dim=1), slice(2)
            rope = Rope(table.cos[span], table.sin[span], table.pairing)
            x = self._decode_fast(x, rope, cache, positions[span])
            codes.append(pick(_scores(self.fast_head, x), settings, uniform))
        return codes


def _scores(head: nn.Linear, states: Tensor) -> Tensor:
    logits: Tensor = head(states[:, -1].to(head.weight.dtype))
    return logits[0]
