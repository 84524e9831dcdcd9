"""The hatch environment that the maintainers' commands run in. This module needs only the standard library."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_HATCH, _DEV = ROOT / ".venv/hatch", ROOT / ".venv/dev"
#: Set it to run the commands in an environment of your own.
_READY = "MIZUOTO_DEV_READY"


def is_ready() -> bool:
    return bool(os.environ.get(_READY))


def run(arguments: list[str]) -> int:
    """Run Python in the environment, which is first made or brought up to date."""
    try:
        _prepare()
    except subprocess.CalledProcessError as error:
        print(f"Setting up .venv failed at: {' '.join(map(str, error.cmd))}", file=sys.stderr)
        return 1
    python = _python(_DEV)
    variables = {_READY: "1", "PATH": f"{python.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    try:
        return subprocess.call([python, *arguments], env=os.environ | variables)
    except KeyboardInterrupt:
        return 130


def _python(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _prepare() -> None:
    projects = [ROOT / "pyproject.toml", *sorted(ROOT.glob("packages/*/pyproject.toml"))]
    wanted = hashlib.sha256(os.fsencode(ROOT) + b"".join(path.read_bytes() for path in projects)).hexdigest()
    stamp = _DEV / "projects.sha256"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Setting up .venv. The first time takes a few minutes.", file=sys.stderr, flush=True)
    if not _python(_HATCH).exists():
        subprocess.check_call([sys.executable, "-m", "venv", _HATCH])
    subprocess.check_call([_python(_HATCH), "-m", "pip", "install", "-qq", "hatch>=1.18,<2"])
    hatch = [str(_python(_HATCH)), "-m", "hatch"]
    variables = os.environ | {"HATCH_DATA_DIR": str(_HATCH / "data"), "PIP_QUIET": "2", "PIP_COMPILE": "0"}
    # Made afresh, since hatch notices a new dependency but not a new entry point.
    subprocess.check_call([*hatch, "env", "remove", "default"], cwd=ROOT, env=variables)
    subprocess.check_call([*hatch, "env", "create", "default"], cwd=ROOT, env=variables)
    stamp.write_text(wanted)
