import pytest
import torch
from transformers import Qwen3Config, Qwen3Model

from mizuoto.nn.rope import Rope
from mizuoto.nn.transformer import GrowingCache
from mizuoto.runtime import accel

STEPS, HEAD_DIM, THETA = 11, 12, 5000.0


@pytest.fixture
def theirs(randomised):
    sizes = {"hidden_size": 20, "intermediate_size": 36, "num_attention_heads": 6, "num_key_value_heads": 2}
    rope = {"rope_type": "default", "rope_theta": THETA}
    return randomised(
        Qwen3Model(Qwen3Config(vocab_size=9, num_hidden_layers=3, head_dim=HEAD_DIM, rope_parameters=rope, **sizes))
    )


@pytest.fixture
def x():
    return torch.randn(2, STEPS, 20, generator=torch.Generator().manual_seed(1))


def rope(start=0, end=STEPS):
    return Rope.at(torch.arange(start, end), HEAD_DIM, THETA)


@pytest.mark.parametrize("causal", [True, False])
def test_it_equals_transformers(theirs, ported, x, causal):
    mask = None if causal else torch.ones(2, 1, STEPS, STEPS, dtype=torch.bool)
    expected = theirs(inputs_embeds=x, attention_mask=mask).last_hidden_state
    torch.testing.assert_close(ported(theirs)(x, rope(), causal=causal), expected)


def test_bfloat16_rounds_as_transformers_does(theirs, ported, x):
    theirs.layers.bfloat16()
    theirs.norm.bfloat16()
    expected = theirs(inputs_embeds=x.bfloat16()).last_hidden_state
    assert torch.equal(ported(theirs)(x.bfloat16(), rope().to(torch.bfloat16), causal=True), expected)


def test_its_gradients_equal_those_of_transformers(theirs, ported, x):
    ours = ported(theirs)
    (ours(x, rope(), causal=True) * x).sum().backward()
    (theirs(inputs_embeds=x).last_hidden_state * x).sum().backward()
    for name, parameter in ours.named_parameters():
        torch.testing.assert_close(parameter.grad, theirs.get_parameter(name).grad, rtol=1e-4, atol=1e-4)


def test_a_cache_gives_what_the_whole_sequence_does(theirs, ported, x):
    ours, caches = ported(theirs), [GrowingCache() for _ in range(3)]
    pieces = [
        ours(x[:, start:end], rope(start, end), mask_info=accel.MaskInfo(causal=True), caches=caches)
        for start, end in [(0, 5), (5, 6), (6, STEPS)]
    ]
    torch.testing.assert_close(torch.cat(pieces, 1), ours(x, rope(), causal=True))


def test_packed_sequences_do_not_see_each_other(theirs, ported, x):
    ours = ported(theirs)
    positions = Rope.at(torch.cat([torch.arange(4), torch.arange(7)]), HEAD_DIM, THETA)
    alone = torch.cat([ours(x[:, :4], rope(0, 4)), ours(x[:, 4:], rope(0, 7))], 1)
    torch.testing.assert_close(ours(x, positions, mask_info=accel.MaskInfo(packed=(4, 7))), alone)


def test_kept_positions_are_those_of_the_whole_output(theirs, ported, x):
    ours, keep = ported(theirs), torch.tensor([9, 2, 3])
    torch.testing.assert_close(ours(x, rope(), keep=keep), ours(x, rope())[:, keep])


@pytest.mark.parametrize("pairing", ["halves", "adjacent"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_rope_turns_each_pair_by_its_angle(pairing, dtype):
    x = torch.randn(2, STEPS, 3, 8, dtype=dtype, generator=torch.Generator().manual_seed(2))
    real, imaginary = (slice(0, 4), slice(4, 8)) if pairing == "halves" else (slice(0, 8, 2), slice(1, 8, 2))
    angles = torch.arange(STEPS)[:, None, None] * 100 ** -(torch.arange(4) / 4)
    turned = Rope.at(torch.arange(STEPS), 8, 100.0, pairing)(x)
    torch.testing.assert_close(
        torch.complex(turned[..., real], turned[..., imaginary]),
        torch.complex(x[..., real], x[..., imaginary]) * torch.exp(1j * angles),
        rtol=0,
        atol=1e-5,
    )
