"""Sampling and BPE."""

import json
import math

import pytest
import torch

from mizuoto.core.inference import EngineError
from mizuoto.nn.sampling import gumbel_scores, keep_top_k
from mizuoto.text.tokenize.bpe import load_bpe

_SPECIAL = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
TOKENIZER = {
    "version": "1.0",
    "truncation": {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0},
    "padding": None,
    "added_tokens": [{"id": 5, "content": "<|end|>", **_SPECIAL}],
    "normalizer": None,
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True},
    "post_processor": None,
    "decoder": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True},
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4}, "merges": ["a b", "Ġ ab"]},
}


def test_top_k_keeps_the_largest():
    logits = torch.tensor([[1.0, 4.0, 2.0, 3.0]])
    assert keep_top_k(logits, 2).tolist() == [[-math.inf, 4.0, -math.inf, 3.0]]
    assert torch.equal(keep_top_k(logits, 9), logits)


def test_the_largest_gumbel_score_is_a_draw_from_the_softmax():
    logits = torch.tensor([0.0, 1.0, 0.3, -math.inf])
    uniform = torch.rand(40_000, 4, generator=torch.Generator().manual_seed(0))
    shares = gumbel_scores(logits, 0.5, uniform).argmax(-1).bincount(minlength=4) / len(uniform)
    torch.testing.assert_close(shares, (logits / 0.5).softmax(0), rtol=0, atol=0.01)


def test_bpe_merges_keeps_added_tokens_whole_and_never_truncates(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    bpe = load_bpe(tmp_path)
    assert bpe.encode("ab ab ba<|end|>") == [3, 4, 2, 1, 0, 5]
    assert bpe.decode([3, 4, 5]) == "ab ab<|end|>"
    assert (len(bpe), bpe.added_tokens, bpe.token_to_id("ab"), bpe.token_to_id("c")) == (6, {"<|end|>": 5}, 3, None)


@pytest.mark.parametrize(("content", "code"), [(None, "model_missing"), ('{"model": ', "model_corrupt")])
def test_a_bad_tokenizer_file_is_named(tmp_path, content, code):
    if content:
        (tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(EngineError, match=r"tokenizer\.json") as error:
        load_bpe(tmp_path)
    assert error.value.code == code
