from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch import nn

from mizuoto.core.inference import RequestContext
from mizuoto.core.inference.training import Example
from mizuoto.training.batches import batches
from mizuoto.training.curve import draw_curve
from mizuoto.training.encoding import encode_all
from mizuoto.training.lora import add_lora, merge_lora


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(1, 50), min_size=1, max_size=12), st.integers(1, 300), st.integers(0, 2**32 - 1))
def test_batches_fit_and_use_every_example_equally(lengths, tokens, seed):
    drawn = list(islice(batches(lengths, tokens, seed), 30))
    for indices, _ in drawn:
        assert len(indices) == 1 or sum(lengths[index] for index in indices) <= tokens
        assert 1 <= len(indices) <= len(lengths)
    uses = Counter(index for indices, _ in drawn for index in indices)
    assert len(uses) == len(lengths)
    assert max(uses.values()) - min(uses.values()) <= 1
    assert len({own for _, own in drawn}) == 30
    assert drawn == list(islice(batches(lengths, tokens, seed), 30))


def test_lora_starts_as_the_base_trains_only_adapters_and_merges_back(regression, train):
    objective, x = regression(), torch.linspace(-1, 1, 12).view(3, 4)
    originals = {name: weight.detach() for name, weight in objective.state_dict().items()}
    copies, before = {name: weight.clone() for name, weight in originals.items()}, objective.net(x)
    add_lora(objective, ["net.2"], rank=2, alpha=6, seed=0)
    assert torch.equal(objective.net(x), before)
    assert [name for name, weight in objective.named_parameters() if weight.requires_grad] == ["net.2.down", "net.2.up"]

    train(objective)
    adapted, change = objective.net(x), 3 * objective.net[2].up @ objective.net[2].down
    assert not torch.allclose(adapted, before, atol=0.1)
    merge_lora(objective)
    torch.testing.assert_close(objective.net(x), adapted)
    torch.testing.assert_close(objective.state_dict(), {**copies, "net.2.weight": copies["net.2.weight"] + change})
    torch.testing.assert_close(originals, copies, rtol=0, atol=0)


def test_a_lora_target_that_matches_nothing_is_an_error():
    with pytest.raises(ValueError, match="q_porj"):
        add_lora(nn.ModuleDict({"q_proj": nn.Linear(2, 2)}), ["q_proj", "q_porj"], rank=1, alpha=1, seed=0)


def test_codes_are_encoded_once_and_again_if_damaged(tmp_path, alone):
    encoded = []

    def encode(samples, rate):
        encoded.append(len(samples))
        return torch.stack([samples, samples + rate]).long()

    def example(size):
        return Example(digest=f"d{size}", read=lambda: (np.arange(size, dtype=np.float32), 100), text="")

    def run():
        found = encode_all([example(3), example(1), example(3)], encode, tmp_path, alone, RequestContext())
        return [codes.tolist() for codes in found]

    wanted = [[[0, 1, 2], [100, 101, 102]], [[0], [100]], [[0, 1, 2], [100, 101, 102]]]
    assert run() == run() == wanted
    assert encoded == [3, 1]
    stored = next(tmp_path.glob("d1*"))
    stored.write_bytes(stored.read_bytes()[:-30])
    assert run() == wanted
    assert encoded == [3, 1, 1]


@pytest.mark.parametrize(
    "losses", [[0.0], [7.0, 7.0], [-1.0, 1e30, 3.0], [1e-12, 2e-12], list(np.geomspace(9, 1, 5000))]
)
def test_any_finite_losses_are_drawn(tmp_path, losses):
    draw_curve(losses, tmp_path / "loss.png")
    pixels = np.asarray(Image.open(tmp_path / "loss.png")).astype(int)
    assert (pixels[..., 2] > pixels[..., 0] + 60).any()


def test_a_falling_loss_is_drawn_falling(tmp_path):
    draw_curve(list(np.linspace(8, 2, 50)), tmp_path / "loss.png")
    pixels = np.asarray(Image.open(tmp_path / "loss.png")).astype(int)
    rows, columns = np.nonzero(pixels[..., 2] > pixels[..., 0] + 60)
    assert np.corrcoef(rows, columns)[0, 1] > 0.99
