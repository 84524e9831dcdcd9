"""Commands that install the rest of Mizuoto from where core came from.

They never use a bare name: on PyPI, some of ours belong to someone else.
"""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any


def install_command(extra: str, distribution: str = "mizuoto-core") -> str:
    """The command for one of the workspace's extras. `distribution` is the one that the extra brings."""
    for name, levels in (("mizuoto-workspace", 0), ("mizuoto-core", 2)):
        origin = _origin(name)
        url = str(origin.get("url", ""))
        if vcs := origin.get("vcs_info"):
            return _pip(f"mizuoto-workspace[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}")
        if url.startswith("file:"):
            path = _path(url)
            if path.suffix == ".whl" and name == "mizuoto-core":
                wheels = [f"{path}[{extra}]"] if distribution == name else _wheels(path.parent, distribution, extra)
                return _pip(*wheels)
            root = Path(os.path.normpath(path.joinpath(*[".."] * levels)))
            if (root / "packages" / "mizuoto-core").is_dir():
                return _pip(f"{root}[{extra}]")
    return _pip(f"/path/to/mizuoto/checkout[{extra}]")


def _origin(distribution: str) -> dict[str, Any]:
    from importlib import metadata

    try:
        return dict(json.loads(metadata.distribution(distribution).read_text("direct_url.json") or "{}"))
    except (metadata.PackageNotFoundError, ValueError):
        return {}


def _path(url: str) -> Path:
    from urllib.parse import unquote, urlsplit

    path = unquote(urlsplit(url).path)
    return Path(path[1:] if re.match(r"/[A-Za-z]:", path) else path)


def _wheels(folder: Path, distribution: str, extra: str = "") -> list[str]:
    """A distribution's wheel and those of its siblings, so that pip looks none of them up by name."""
    from zipfile import BadZipFile, ZipFile

    stem = distribution.replace("-", "_")
    wheel = max(folder.glob(f"{stem}-*.whl"), key=lambda path: path.stat().st_mtime, default=None)
    if wheel is None:
        return [str(folder / f"{stem}-VERSION-py3-none-any.whl")]
    try:
        with ZipFile(wheel) as archive:
            metadata = "".join(archive.read(n).decode() for n in archive.namelist() if n.endswith("-info/METADATA"))
    except (OSError, BadZipFile):
        metadata = ""
    siblings = set(re.findall(r"^Requires-Dist: (mizuoto-[a-z]+)[^;\n]*$", metadata, re.M)) - {"mizuoto-core"}
    own = f"{wheel}[{extra}]" if f"Provides-Extra: {extra}" in metadata.splitlines() else str(wheel)
    return list(dict.fromkeys([own, *(path for name in sorted(siblings) for path in _wheels(folder, name))]))


def _pip(*requirements: str) -> str:
    return "pip install " + " ".join(f'"{item}"' if os.name == "nt" else shlex.quote(item) for item in requirements)
