"""From a trainer's files to a whole model's folder."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from mizuoto.core.models.catalogue import Model
from mizuoto.core.models.receipt import Receipt, describe


def complete(staged: Path, base: Model) -> Receipt:
    """Add the base's other files, its licences among them, and the receipt of a model that has no download."""
    written = [describe(staged, path) for path in sorted(staged.rglob("*")) if path.is_file()]
    superseded = {name for file in written for name in (file.path, *_shards(base.folder, file.path))}
    before = base.receipt or Receipt(files=())
    kept = [file for file in before.files if file.path not in superseded]
    for file in kept:
        (staged / file.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(base.folder / file.path, staged / file.path)
    version = base.variant.weights_version
    receipt = replace(before, files=(*written, *kept), pins=None, variant=base.entry.variant, weights_version=version)
    receipt.write(staged)
    return receipt


def _shards(folder: Path, name: str) -> list[str]:
    """Where the base has this file in pieces, they and their index. Left in place, they would be taken for it."""
    index = folder / f"{name}.index.json"
    if not index.is_file():
        return []
    shards = json.loads(index.read_bytes())["weight_map"].values()
    return [(index.parent / piece).relative_to(folder).as_posix() for piece in (index.name, *shards)]
