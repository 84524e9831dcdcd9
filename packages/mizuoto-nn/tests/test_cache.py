"""Decoding through each cache gives what one pass over the whole sequence does."""

import pytest
import torch

from mizuoto.nn.cache import SpareCache, StaticCache, WindowCache, bucket
from mizuoto.nn.rope import Rope
from mizuoto.nn.transformer import Transformer, TransformerConfig
from mizuoto.runtime import accel, loading

CONFIG = TransformerConfig(dim=16, layers=2, heads=4, kv_heads=2, head_dim=8, ffn_dim=24, norm_eps=1e-6)
PIECES = torch.arange(20).split([7, 1, 1, 10, 1])


@pytest.fixture
def run():
    """The outputs of a random transformer at some positions of one random sequence."""
    random = torch.Generator().manual_seed(0)
    model, x = Transformer(CONFIG, accel.Site("test.cache")), torch.randn(1, 20, 16, generator=random)
    blanks = model.state_dict().items()
    loading.load_into(model, {name: torch.randn(blank.shape, generator=random) / 2 for name, blank in blanks})
    with torch.no_grad():
        yield lambda positions, **more: model(x[:, positions], Rope.at(positions, 8, 100.0), **more)


def test_a_static_cache_that_grows(run):
    cache, outputs = StaticCache.empty(CONFIG, 0, torch.float32, "cpu"), []
    for positions in PIECES:
        cache = cache.grown(int(positions[-1]) + 5)
        view = cache.first(cache.capacity - 2)
        outputs.append(run(positions, mask=view.mask(positions), caches=view.writing(positions)))
    torch.testing.assert_close(torch.cat(outputs, dim=1), run(torch.arange(20), causal=True))
    assert cache.slots.nbytes == StaticCache.nbytes(CONFIG, 24, torch.float32)
    assert cache.grown(3) is cache


@pytest.mark.parametrize("window", [1, 4, 50])
def test_a_window_cache(run, window):
    caches, visible = [WindowCache(window) for _ in range(2)], accel.MaskInfo(causal=True, window=window)
    outputs = [run(positions, mask_info=visible, caches=caches) for positions in PIECES]
    torch.testing.assert_close(torch.cat(outputs, dim=1), run(torch.arange(20), mask_info=visible))


def test_buckets():
    assert [bucket(length) for length in (0, 128, 129, 192, 193, 257, 385)] == [128, 128, 192, 192, 256, 384, 512]


def test_a_spare_cache_is_lent_once_wiped_and_dropped_by_a_move():
    spare, cache = SpareCache(), StaticCache(torch.ones(1, 2, 1, 1, 4, 2))
    spare.keep(cache)
    assert spare.take() is cache
    assert not cache.slots.any()
    assert spare.take() is None
    spare.keep(cache)
    assert spare.to("meta").take() is None
