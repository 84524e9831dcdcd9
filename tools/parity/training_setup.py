"""The two training workers, and the settings that they share."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from mizuoto.core.engines.registry import EngineRegistry
from parity.environments import Worker, cached_folder
from parity.omnivoice_setup import upstream_interpreter

#: Upstream has no LoRA of its own.
PEFT = "peft==0.18.1"


def native_trainer(model: Path) -> Worker:
    return Worker(sys.executable, "parity.training_native", model)


def upstream_trainer(model: Path) -> Worker:
    python = upstream_interpreter()

    def install(folder: Path) -> None:
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, PEFT], check=True)

    return Worker(python, "parity.training_upstream", model, cached_folder("peft", PEFT, install))


def default_params(method: str) -> dict[str, Any]:
    settings = EngineRegistry().manifest("omnivoice").training[method].params
    return {name: setting.default for name, setting in settings.items() if setting.default is not None}
