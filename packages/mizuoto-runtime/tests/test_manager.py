"""The model manager, on a pretended GPU with a small budget."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

from mizuoto.core.inference import LoadedEngine
from mizuoto.runtime import accel
from mizuoto.runtime.accel import testing
from mizuoto.runtime.handles import ModelHandle
from mizuoto.runtime.torch_runtime import TorchRuntime

GPU = "cuda:0"


class Weights(nn.Module):
    """Notes its moves, and stays where it is."""

    def __init__(self, size):
        super().__init__()
        self.register_buffer("data", torch.zeros(size, dtype=torch.uint8))
        self.graphs = accel.StepGraphs("test")
        self.moves = []

    def to(self, device):
        self.moves.append(str(device))


class Loaded(LoadedEngine):
    def __init__(self, device=GPU, **sizes):
        self.handles = [ModelHandle(Weights(size), name=name, load_device=device) for name, size in sizes.items()]

    def synthesize(self, task, ctx):
        raise NotImplementedError


@pytest.fixture
def runtime():
    return TorchRuntime({GPU: 100})


def on_the_gpu_during(runtime, loaded, memory=0):
    seen = []
    runtime.run(loaded, memory, lambda: seen.extend(runtime.manager.sizes(GPU)))
    return seen


def test_the_least_recently_used_goes_and_only_as_much_as_must(runtime):
    a, b, c = Loaded(a=30), Loaded(b1=20, b2=20), Loaded(c=40)
    for loaded in (a, b, a):
        on_the_gpu_during(runtime, loaded)
    assert on_the_gpu_during(runtime, c) == ["b2", "a", "c"]
    assert on_the_gpu_during(runtime, c, memory=30) == ["a", "c"]
    assert on_the_gpu_during(runtime, b) == ["c", "b1", "b2"]
    assert b.handles[0].module.moves == [GPU, "cpu", GPU]
    assert c.handles[0].module.moves == [GPU]


def test_the_budget_holds_over_many_mixed_requests(runtime):
    engines = [Loaded(**{f"model{size}": size}) for size in (10, 25, 40, 55)]
    draws = torch.randint(0, 45, (200, 2), generator=torch.Generator().manual_seed(0)).tolist()
    for which, memory in draws:
        assert on_the_gpu_during(runtime, engines[which % 4], memory)[-1] == engines[which % 4].handles[0].name
        assert sum(runtime.manager.sizes(GPU).values()) + memory <= 100


def test_without_a_budget_the_driver_is_asked(monkeypatch):
    runtime = TorchRuntime()
    used = lambda device: sum(runtime.manager.sizes(GPU).values())  # noqa: E731
    monkeypatch.setattr(torch.cuda, "memory_allocated", used)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 80)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (20, 1000))
    on_the_gpu_during(runtime, Loaded(a=50))
    assert on_the_gpu_during(runtime, Loaded(b=50)) == ["a", "b"]
    assert on_the_gpu_during(runtime, Loaded(c=1)) == ["b", "c"]


def test_a_model_larger_than_the_budget_is_still_tried(runtime):
    on_the_gpu_during(runtime, Loaded(a=10))
    assert on_the_gpu_during(runtime, Loaded(huge=500), memory=500) == ["huge"]


def test_models_on_the_cpu_are_counted_and_never_moved(runtime):
    engines = [Loaded("cpu", a=300), Loaded("cpu", b=400)]
    for loaded in engines:
        on_the_gpu_during(runtime, loaded)
    assert runtime.manager.sizes("cpu") == {"a": 300, "b": 400}
    assert not engines[0].handles[0].module.moves


@pytest.mark.parametrize(("size", "side_by_side"), [(20, True), (50, False)])
def test_a_running_model_is_never_moved_and_the_next_waits_if_it_must(runtime, size, side_by_side):
    first, running, finish, second_ran = Loaded(a=50), threading.Event(), threading.Event(), threading.Event()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(runtime.run, first, 20, lambda: (running.set(), finish.wait(30)))
        running.wait(30)
        pool.submit(runtime.run, Loaded(b=size), 10, second_ran.set)
        ran_early, moves = second_ran.wait(30 if side_by_side else 0.2), list(first.handles[0].module.moves)
        finish.set()
    assert (ran_early, moves, second_ran.is_set()) == (side_by_side, [GPU], True)
    assert list(runtime.manager.sizes(GPU)) == (["a", "b"] if side_by_side else ["b"])


def test_out_of_memory_frees_the_others_and_the_failed_steps_tensors_then_retries(runtime):
    on_the_gpu_during(runtime, Loaded(a=10))
    attempts, scratch = [], []

    def work():
        attempts.append((list(runtime.manager.sizes(GPU)), [tensor() for tensor in scratch]))
        tensor = torch.ones(1)
        scratch.append(weakref.ref(tensor))
        if len(attempts) == 1:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    runtime.run(Loaded(b=10), 0, work)
    assert attempts == [(["a", "b"], []), (["b"], [None])]


def test_out_of_memory_drops_the_models_own_graphs(runtime):
    loaded, held = Loaded(a=10), []
    module = loaded.handles[0].module

    def work():
        held.append(module.graphs.held)
        if module.graphs.held:
            raise torch.OutOfMemoryError

    with testing.simulated_graphs(module), torch.no_grad():
        module.graphs(torch.neg, torch.ones(1))
        runtime.run(loaded, 0, work)
    assert held == [1, 0]


@pytest.mark.parametrize(("others", "calls"), [(0, 1), (1, 2)])
def test_when_nothing_more_can_be_freed_it_is_a_memory_error(runtime, others, calls):
    for _ in range(others):
        on_the_gpu_during(runtime, Loaded(a=10))
    made = []
    with pytest.raises(MemoryError, match=r"^(can't allocate|not enough) memory"):
        runtime.run(Loaded(b=10), 0, lambda: (made.append(1), torch.empty(1 << 60, dtype=torch.uint8)))
    assert len(made) == calls
    assert on_the_gpu_during(runtime, Loaded(c=100)) == ["c"]


def test_other_errors_pass_through_at_once(runtime):
    with pytest.raises(RuntimeError, match="size of tensor"):
        runtime.run(Loaded(a=10), 0, lambda: torch.ones(2) + torch.ones(3))


def test_weights_that_do_not_fit_go_back_whole(runtime):
    loaded = Loaded(a=10)
    module = loaded.handles[0].module

    def to(device):
        module.moves.append(str(device))
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB. GPU 0 has a total capacity...")

    module.to = to
    with pytest.raises(MemoryError, match=r"Tried to allocate 2 GiB$"):
        runtime.run(loaded, 0, pytest.fail)
    assert (module.moves, runtime.manager.sizes(GPU)) == ([GPU, "cpu"], {})


def test_a_released_model_is_let_go(runtime):
    loaded = Loaded(a=10)
    on_the_gpu_during(runtime, loaded)
    module = weakref.ref(loaded.handles[0].module)
    loaded.handles = ()
    runtime.release(loaded)
    assert (module(), runtime.manager.sizes(GPU)) == (None, {})


def test_a_tied_weight_counts_once():
    model = nn.Sequential(nn.Embedding(10, 4), nn.Linear(4, 10))
    model[1].weight = model[0].weight
    assert ModelHandle(model, name="tied", load_device="cpu").size == 4 * (40 + 10)


@pytest.mark.skipif(not torch.cuda.is_available(), reason=testing.NO_CUDA)
def test_real_weights_leave_cuda_and_come_back():
    runtime, engines = TorchRuntime({GPU: 6 << 20}), [Loaded(), Loaded()]
    layers = [nn.Linear(1024, 1024), nn.Linear(1024, 1024)]
    original = layers[0].weight.detach().clone()
    for loaded, layer in zip(engines, layers, strict=True):
        loaded.handles = [ModelHandle(layer, name="layer", load_device=GPU)]
    for index in (0, 1, 0):
        on_the_gpu_during(runtime, engines[index])
        assert (layers[index].weight.is_cuda, layers[1 - index].weight.is_cuda) == (True, False)
    assert torch.equal(layers[0].weight.cpu(), original)
