"""The choice of a kernel. It goes by the processor and never by timing, so one machine always rounds the same way."""

import logging
import platform

import torch

from mizuoto.runtime.int8.kernel import Kernel
from mizuoto.runtime.int8.torch_kernels import Fbgemm, OneDnn, Portable

_log = logging.getLogger(__name__)


def _native() -> list[type[Kernel]]:
    # Imported late, since only int8 needs LLVM, and it is installed only where it is of use.
    try:
        from mizuoto.runtime.int8.native import Native
    except (ImportError, OSError) as error:
        _log.debug("The native int8 kernel cannot be imported: %s", error)
        return []
    return [Native]


def available(*, few_rows: bool) -> list[type[Kernel]]:
    """The kernels that work here, the fastest first."""
    order: list[type[Kernel]]
    if platform.machine().lower() not in ("x86_64", "amd64") or torch.backends.cpu.get_cpu_capability() == "DEFAULT":
        order = []
    elif few_rows:
        order = [*_native(), Fbgemm, OneDnn]
    elif OneDnn.saturates():
        order = [*_native(), OneDnn, Fbgemm]
    else:  # it has VNNI or AMX to work with
        order = [OneDnn, *_native(), Fbgemm]
    return [*(kernel for kernel in order if kernel.works()), Portable]
