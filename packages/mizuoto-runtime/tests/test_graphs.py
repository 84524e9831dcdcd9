"""Graph replay, on the simulated device and, where there is one, on a GPU."""

from contextlib import nullcontext

import pytest
import torch
from torch import nn

from mizuoto.runtime import accel
from mizuoto.runtime.accel import testing

SITE = accel.Site("test.step")


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(16, 16, generator=torch.Generator().manual_seed(0)))
        self.graphs = accel.StepGraphs("test.step", limit=3)
        self.calls = 0

    def step(self, x):
        self.calls += 1
        return nn.functional.silu(nn.functional.linear(x, self.weight), inplace=True).softmax(-1)

    def decode(self, x, position, cache):
        cache.index_copy_(2, position, self.step(x)[None, None])
        mask = (torch.arange(cache.shape[2], device=x.device) <= position)[None]
        mixed = accel.attention(x[None, None], cache, cache, site=SITE, mask=mask)
        return mixed, mixed.argmax(-1)


@pytest.fixture
def model(device):
    model = Model().to(device)
    with testing.simulated_graphs(model) if device == "cpu" else nullcontext(), torch.inference_mode():
        yield model


def test_replays_follow_their_inputs_without_running_python(model, randn):
    inputs = [randn(2, 16) for _ in range(4)]
    model.graphs(model.step, randn(2, 16))
    calls = model.calls
    outputs = [model.graphs(model.step, x) for x in inputs]
    assert (model.calls, model.graphs.captures, model.graphs.replays) == (calls, 1, 4)
    torch.testing.assert_close(outputs, [model.step(x) for x in inputs])


def test_state_is_written_in_place_and_each_address_has_its_own_graph(model, randn, device):
    caches = [torch.zeros(1, 1, 8, 16, device=device) for _ in range(3)]
    for index in range(8):
        x, position = randn(1, 16), torch.tensor([index], device=device)
        expected = model.decode(x, position, caches[0])
        for cache in caches[1:]:
            got = model.graphs(lambda x, at, cache=cache: model.decode(x, at, cache), x, position, state=[cache])
            torch.testing.assert_close(got, expected)
            torch.testing.assert_close(cache, caches[0])
    assert (model.graphs.captures, model.graphs.replays) == (2, 14)


def test_the_key_tells_python_values_apart(model, randn):
    x = randn(4)
    for factor in (2, 3, 2, 3):
        assert torch.equal(model.graphs(lambda x, factor=factor: x * factor, x, key=factor), x * factor)
    assert model.graphs.replays == 2


def test_the_least_recently_used_graph_is_dropped(model, randn):
    for rows in (1, 2, 3, 1, 4, 1, 3):
        model.graphs(model.step, randn(rows, 16))
    assert (model.graphs.held, model.graphs.captures) == (3, 4)
    model.graphs(model.step, randn(2, 16))
    assert (model.graphs.held, model.graphs.captures) == (3, 5)


def test_moving_the_model_drops_its_graphs(model, randn):
    model.graphs(model.step, randn(1, 16))
    assert model.graphs.held == 1
    model.to("cpu")
    assert model.graphs.held == 0
    assert list(model.state_dict()) == ["weight"]


def test_a_replay_that_differs_is_never_used_and_warns_once(model, randn):
    x, state, warnings = randn(4), randn(4), []

    def fickle(x):
        model.calls += 1
        return state.copy_(x + (model.calls in (2, 3) and not warnings)).clone()

    for _ in range(3):
        assert torch.equal(model.graphs(fickle, x, state=[state], warn=warnings.append), x)
        assert torch.equal(state, x)
    assert warnings == ["test.step runs without a CUDA graph, so more slowly: its first replay gave another result."]
    assert model.graphs.replays == 0


def test_failed_captures_fall_back_and_are_soon_given_up(model, randn, caplog):
    for size in range(1, 8):
        x = randn(size)
        assert torch.equal(model.graphs(lambda x: x * x[0].item(), x), x * x[0])
    assert caplog.text.count("runs without a CUDA graph") == 3
    assert model.graphs.held == 0


def test_a_fault_of_the_step_itself_is_raised(model, randn):
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        model.graphs(model.step, randn(2, 5))


def test_the_cpu_and_training_call_the_step_plainly():
    model, x = Model(), torch.ones(1, 16)
    with torch.no_grad():
        model.graphs(model.step, x)
    with testing.simulated_graphs(model):
        assert model.graphs(model.step, x).requires_grad
    assert (model.calls, model.graphs.captures) == (2, 0)


def test_the_simulation_refuses_a_tensor_that_was_not_declared():
    model, hidden, warnings = Model(), torch.ones(3), []
    with testing.simulated_graphs(model), torch.no_grad():
        model.graphs(lambda x: x + hidden, torch.ones(3), warn=warnings.append)
    assert "neither input, state nor weight" in warnings[0]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("where", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (lambda x: x.sum().item(), "waits"),
        (lambda x: bool(x.any()), "waits"),
        (lambda x: torch.equal(x, x), "waits"),
        (lambda x: x[x > 0], "boolean index"),
        (lambda x: x.nonzero(), "depends on the data"),
        (lambda x: x.repeat_interleave(x.long()), "depends on the data"),
        (lambda x: torch.rand_like(x), "random"),
        (lambda x: x.multinomial(1), "random"),
        (lambda x: torch.tensor([1, 2]), "from the host"),
        (lambda x: torch.ones(4).to("meta"), "between devices"),
    ],
)
def test_capturable_names_what_a_graph_cannot_hold(step, fault, where, mode):
    x = torch.ones(4, device=where)
    with mode(), pytest.raises(testing.NotCapturable, match=fault), testing.capturable():
        step(x)
