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
#: On AMD's AVX2, MKL is faster when each thread has its own strips of this many outputs, up to this many rows.
_STRIP, _MOST_STRIP_ROWS = 256, 768
#: From this many rows on, converting a narrower matrix to float32 pays for itself.
WIDEN_FROM = 6
#: Weights converted at a time: few enough to stay in the processor's cache.
_WIDEN_BLOCK = 1 << 20


@cache
def _is_mkl_on_amd() -> bool:
    try:
        with Path("/proc/cpuinfo").open(encoding="ascii", errors="replace") as file:
            processor = file.read(256)
    except OSError:
        processor = platform.processor()
    return torch.backends.mkl.is_available() and "AuthenticAMD" in processor


@cache
def _onednn_is_faster() -> bool:
    return (
        _is_mkl_on_amd()
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, to within rounding."""
    outputs, inputs = weight.shape
    if (
        not (x.is_cpu and x.dtype == weight.dtype == torch.float32)
        or weight.numel() < _FEWEST_WEIGHTS
        or x.numel() < _FEWEST_ROWS * inputs
        # oneDNN's kernel has no gradient, and ignores autocast.
        or torch.is_grad_enabled()
        or torch.is_autocast_enabled("cpu")
    ):
        return functional.linear(x, weight, bias)
    if torch.backends.mkldnn.enabled and _onednn_is_faster():
        output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return output
    threads_share_evenly = outputs % (_STRIP * torch.get_num_threads()) == 0
    if threads_share_evenly and x.numel() <= _MOST_STRIP_ROWS * inputs and _is_mkl_on_amd():
        strips = weight.unflatten(0, (-1, _STRIP))
        parts = torch.bmm(x.reshape(-1, inputs).expand(len(strips), -1, -1), strips.mT)
        output = parts.transpose(0, 1).reshape(*x.shape[:-1], outputs)
        return output if bias is None else output.add_(bias)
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
