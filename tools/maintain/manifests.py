"""Core's copies of our engines' manifests. The source of each is in the engine's own package."""

import shutil
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CORE_MANIFESTS = ROOT / "packages/mizuoto-core/src/mizuoto/core/engines/manifests"


def sources() -> dict[str, Path]:
    """Each engine's id, and its `manifest.toml`."""
    paths = [path for path in ROOT.glob("packages/*/src/**/manifest.toml") if "mizuoto-core" not in path.parts[-7:]]
    return {tomllib.loads(path.read_text(encoding="utf-8"))["id"]: path for path in sorted(paths)}


def copies() -> dict[Path, Path]:
    """Each copy in core, and its source."""
    pairs = {}
    for engine, manifest in sources().items():
        pairs[CORE_MANIFESTS / f"{engine}.toml"] = manifest
        for pins in (manifest.parent / "manifests/files").glob("*.json"):
            pairs[CORE_MANIFESTS / "files" / pins.name] = pins
    return pairs


def sync(argv: list[str]) -> int:
    for copy, source in copies().items():
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(source, copy)
    return 0
