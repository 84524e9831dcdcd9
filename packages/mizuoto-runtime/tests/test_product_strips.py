import pytest
import torch

from mizuoto.runtime import products


@pytest.mark.parametrize("with_bias", [False, True])
def test_a_product_in_strips_equals_the_plain_one(randn, monkeypatch, with_bias):
    batches, bmm = [], torch.bmm
    monkeypatch.setattr(products, "_onednn_is_faster", lambda: False)
    monkeypatch.setattr(products, "_is_mkl_on_amd", lambda: True)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "bmm", lambda rows, strips: batches.append(len(strips)) or bmm(rows, strips))
    x, weight, bias = randn(2, 80, 20).mT, randn(1024, 80), randn(1024) if with_bias else None
    with torch.no_grad():
        expected = torch.nn.functional.linear(x, weight, bias)
        torch.testing.assert_close(products.linear(x, weight, bias), expected, atol=1e-4, rtol=1e-4)
    assert batches == [4]
