"""Float32 matrix products on a CPU.

torch always asks MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it, with no copy of the weights.
The choice goes by the processor, never by timing, so that one machine always rounds the same way.
"""

import platform
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

#: Below these, the memory's bandwidth or the cost of the call decides, and oneDNN gains nothing.
_FEWEST_ROWS, _FEWEST_WEIGHTS = 16, 1 << 16
#: From this many rows on, converting a narrower matrix to float32 pays for itself.
WIDEN_FROM = 6
#: Weights converted at a time: few enough to stay in the processor's cache.
_WIDEN_BLOCK = 1 << 20


@cache
def _onednn_is_faster() -> bool:
    if not (torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()):
        return False
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    try:
        with Path("/proc/cpuinfo").open(encoding="ascii", errors="replace") as file:
            processor = file.read(256)
    except OSError:
        processor = platform.processor()
    return "AuthenticAMD" in processor


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, to within rounding."""
    if (
        x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and weight.numel() >= _FEWEST_WEIGHTS
        and x.numel() >= _FEWEST_ROWS * weight.shape[1]
        # This kernel has no gradient, and ignores autocast.
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        and torch.backends.mkldnn.enabled
        and _onednn_is_faster()
    ):
        output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return output
    return functional.linear(x, weight, bias)


def widened(rows: Tensor, weight: Tensor) -> Tensor:
    """Float32 `rows` times a matrix of a narrower type, converted a block at a time. The result is not contiguous."""
    outputs, inputs = weight.shape
    output = rows.new_empty(outputs, len(rows))
    step = min(outputs, max(1, _WIDEN_BLOCK // inputs))
    scratch = rows.new_empty(step, inputs)
    for block, product in zip(weight.detach().split(step), output.split(step), strict=True):
        torch.mm(scratch[: len(block)].copy_(block), rows.T, out=product)
    return output.T
