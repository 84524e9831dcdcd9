import pytest
import torch

from mizuoto.runtime.accel import testing

_ON_A_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason=testing.NO_CUDA)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=_ON_A_GPU)])
def device(request):
    return request.param


@pytest.fixture
def randn(request):
    """Seeded, and on the test's `device` if it has one."""
    generator = torch.Generator().manual_seed(0)
    device = request.getfixturevalue("device") if "device" in request.fixturenames else "cpu"
    return lambda *shape: torch.randn(shape, generator=generator).to(device)
