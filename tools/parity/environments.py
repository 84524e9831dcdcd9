"""Upstreams run in environments of their own, as workers that answer one JSON line with another."""

import json
import os
import shutil
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from platformdirs import user_cache_path

TOOLS = Path(__file__).resolve().parents[1]


def cached_folder(name: str, recipe: object, build: Callable[[Path], object]) -> Path:
    """A folder under `MIZUOTO_DEV_CACHE`, built again when its recipe changes or its last build did not finish."""
    folder = Path(os.environ.get("MIZUOTO_DEV_CACHE") or user_cache_path("mizuoto-dev")) / name
    stamp = folder / "recipe.txt"
    if not stamp.exists() or stamp.read_text() != repr(recipe):
        print(f"Building {folder}", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        stamp.write_text(repr(recipe))
    return folder


def upstream_python(name: str, installs: Sequence[Sequence[str]], remove: Sequence[str] = ()) -> Path:
    """The interpreter of an environment made by these `pip install` arguments, less the files that `remove` globs."""
    interpreter = "Scripts/python.exe" if os.name == "nt" else "bin/python"

    def build(folder: Path) -> None:
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        for arguments in installs:
            subprocess.run([folder / interpreter, "-m", "pip", "install", "--quiet", *arguments], check=True)
        for path in [path for pattern in remove for path in folder.glob(pattern)]:
            path.unlink()

    return cached_folder(name, (sys.version_info[:2], installs, remove), build) / interpreter


class Worker:
    """A process that runs `parity.serving.serve`."""

    def __init__(self, python: Path | str, module: str, *arguments: object) -> None:
        start = time.perf_counter()
        self._process = subprocess.Popen(
            [python, "-m", module, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONPATH": str(TOOLS)},
        )
        self._answer()
        self.seconds_to_ready = time.perf_counter() - start

    def ask(self, function: str, *arguments: object) -> Any:
        print(json.dumps([function, arguments]), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> Any:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            raise SystemExit(f"{self._process.args!r} ended with status {self._process.wait()}.")
        return json.loads(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
