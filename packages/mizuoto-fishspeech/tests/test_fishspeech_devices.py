"""The GPU's path. All but the last tests run without one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from mizuoto.nn.cache import StaticCache
from mizuoto.runtime.accel import testing
from mizuoto_fishspeech import generation
from mizuoto_fishspeech.codec import Codec
from mizuoto_fishspeech.config import CodecConfig, read_model_config
from mizuoto_fishspeech.model import LanguageModel

META = torch.device("meta")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason=testing.NO_CUDA)


def blank(*shape, dtype=torch.long):
    return torch.empty(shape, dtype=dtype, device=META)


@torch.inference_mode()
def test_a_frame_at_the_published_widths_never_waits_for_the_host():
    config = read_model_config(Path(__file__).parent / "published")
    config = replace(config, slow=replace(config.slow, n_layer=2), fast=replace(config.fast, n_layer=1))
    model = LanguageModel(config).to(META, torch.bfloat16)
    cache = StaticCache.empty(model.slow.config, 2048, model.dtype, META)
    floats = [blank(*shape, dtype=torch.float32) for shape in ((2, 3), (2, 4097), (9, 4096))]
    with testing.capturable():
        assert model.read(blank(11, 300), cache.first(500)).shape == (1, 1, 2560)
        assert generation.step(model, cache.first(1024), blank(11), blank(1), blank(10), *floats).shape == (11,)


@torch.inference_mode()
def test_the_codec_never_waits_for_the_host():
    codec, state = Codec(CodecConfig(transformer_layers=1)), {}
    with testing.capturable():
        for frames in (4, 8):
            assert codec.decode(blank(10, frames), state).shape == (frames * 2048,)


def test_the_whole_context_takes_few_shapes():
    sizes = {length: generation.slots_for(length, torch.device("cuda")) for length in range(1, 32769)}
    assert len(set(sizes.values())) == 11
    assert all(length <= size <= max(1024, 1.5 * length) for length, size in sizes.items())


def test_replayed_frames_give_upstreams_codes_and_serve_later_requests(load, cases, codes_of):
    loaded, warnings, counts = load(), [], []
    graphs = loaded.model.graphs
    with testing.simulated_graphs(loaded.model):
        # The second has other settings, and the third needs larger buckets.
        for name in ("first_frame_repeat", "ends_by_im_end", "long_history"):
            case = cases[name]
            heard = codes_of(loaded, case.task, case.seed, on_warning=warnings.append)
            np.testing.assert_array_equal(heard, case["codes"])
            counts.append((graphs.captures, graphs.replays))
        assert graphs.held
        loaded.handles[0].move_to(META)
        assert (graphs.held, loaded.model.spare_cache.take()) == (0, None)
    assert not [warning for warning in warnings if "cut short" not in warning]
    assert counts[:2] == [(1, 7), (1, 23)]
    assert counts[2][0] > 1


@pytest.fixture
def on_cuda(load):
    def on_cuda(dtype):
        loaded = load(device="cuda:0", dtype=dtype)
        for handle in loaded.handles:
            handle.move_to(handle.load_device)
        return loaded

    return on_cuda


@needs_cuda
def test_cuda_gives_upstreams_codes_where_no_draw_matters(on_cuda, cases, codes_of):
    loaded, case = on_cuda("float32"), cases["top_k_one"]
    np.testing.assert_array_equal(codes_of(loaded, case.task, case.seed), case["codes"])
    assert loaded.model.graphs.replays


@needs_cuda
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_cuda_repeats_a_seed_without_falling_back(on_cuda, cases, context, dtype):
    loaded, task, warnings = on_cuda(dtype), cases["long_history"].task, []
    first, second = (
        np.concatenate([chunk.samples for chunk in loaded.synthesize(task, context(1, on_warning=warnings.append))])
        for _ in range(2)
    )
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-3)
    assert not [warning for warning in warnings if "graph" in warning]
