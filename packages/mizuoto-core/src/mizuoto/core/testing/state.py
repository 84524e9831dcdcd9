"""The process-wide state that belongs to the application, and that no engine may change."""

import logging
import os
import random
import signal
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

#: Torch and its OpenMP set these for themselves, as their parts are imported.
_LIBRARY_VARIABLES = ("TORCH", "KMP_", "TRITON_")


def snapshot() -> dict[str, object]:
    numpy_state: Any = np.random.get_state()
    state: dict[str, object] = {
        "the working directory": os.getcwd(),  # noqa: PTH109
        "sys.path": list(sys.path),
        "the standard streams": (sys.stdin, sys.stdout, sys.stderr),
        "the recursion limit": sys.getrecursionlimit(),
        "the signal handlers": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "the root logger": (logging.root.level, list(logging.root.handlers)),
        "the state of `random`": random.getstate(),
        "numpy's global random state": (numpy_state[1].tobytes(), *numpy_state[2:]),
        "numpy's error handling": np.geterr(),
        "the environment": {
            name: value for name, value in os.environ.items() if not name.startswith(_LIBRARY_VARIABLES)
        },
    }
    if torch := sys.modules.get("torch"):
        state |= {
            "torch's global random state": bytes(torch.get_rng_state().tolist()),
            "torch's thread count": torch.get_num_threads(),
            "torch's default dtype or device": (torch.get_default_dtype(), torch.empty(0).device),
            "torch's gradient mode": torch.is_grad_enabled(),
            "torch's choice of algorithms": (
                torch.are_deterministic_algorithms_enabled(),
                torch.backends.cudnn.benchmark,
            ),
            "torch's matmul precision": torch.get_float32_matmul_precision(),
        }
    return state


def changes_since(before: Mapping[str, object]) -> list[str]:
    return [name for name, value in snapshot().items() if before.get(name, value) != value]
