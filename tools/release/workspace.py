"""The distributions of a checkout, as their `pyproject.toml` files describe them."""

import re
import shutil
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from maintain.environment import ROOT

CORE = "mizuoto-core"


class Failure(Exception):
    """A step that went wrong, in words for the maintainer."""


@dataclass(frozen=True)
class Package:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def config(self) -> dict[str, Any]:
        return tomllib.loads((self.folder / "pyproject.toml").read_text(encoding="utf-8"))

    @property
    def version(self) -> Version:
        return version_in((self.folder / self.version_file).read_text(encoding="utf-8"))

    @property
    def version_file(self) -> str:
        return str(self.config["tool"]["hatch"].get("version", {}).get("path", "pyproject.toml"))

    @property
    def tag(self) -> str:
        return f"{self.name}-v{self.version}"

    @property
    def extras(self) -> dict[str, list[str]]:
        return dict(self.config["project"].get("optional-dependencies", {}))

    def requirements(self, *, extras: bool = False) -> list[Requirement]:
        optional = [line for lines in self.extras.values() for line in lines] if extras else []
        return [Requirement(line) for line in [*self.config["project"]["dependencies"], *optional]]

    @property
    def siblings(self) -> list[Requirement]:
        return [requirement for requirement in self.requirements() if is_ours(requirement)]

    @property
    def needs_torch(self) -> bool:
        return any(requirement.name == "torch" for requirement in self.requirements())

    @property
    def engine(self) -> str | None:
        return next(iter(self.config["project"].get("entry-points", {}).get("mizuoto.engines", ())), None)

    @property
    def manifest_path(self) -> Path | None:
        return next(self.folder.glob("src/**/manifest.toml")) if self.engine else None

    def copy_to(self, parent: Path) -> "Package":
        leftovers = shutil.ignore_patterns("__pycache__", ".*", "*.egg-info", "dist")
        return Package(Path(shutil.copytree(self.folder, parent / self.name, ignore=leftovers)))


def packages(root: Path = ROOT) -> dict[str, Package]:
    return {path.parent.name: Package(path.parent) for path in sorted(root.glob("packages/*/pyproject.toml"))}


def chosen(names: Iterable[str] = (), *, torch_free: bool = False) -> list[Package]:
    """The packages named, with or without `mizuoto-`; by default all."""
    known = packages()
    wanted = [f"mizuoto-{name.removeprefix('mizuoto-')}" for name in names] or list(known)
    for name in set(wanted) - set(known):
        raise Failure(f"There is no package {name}. Choose from: {', '.join(known)}.")
    return [known[name] for name in wanted if not (torch_free and known[name].needs_torch)]


def with_siblings(names: Iterable[str], known: dict[str, Package] | None = None) -> list[str]:
    """These packages, each after all of ours that it stands on."""
    known = known or packages()
    below = (found for name in names for found in [*with_siblings([r.name for r in known[name].siblings], known), name])
    return list(dict.fromkeys(below))


def is_ours(requirement: Requirement) -> bool:
    return canonicalize_name(requirement.name).startswith("mizuoto-")


def floor(requirement: Requirement) -> Version:
    for specifier in requirement.specifier:
        if specifier.operator == ">=":
            return Version(specifier.version)
    raise Failure(f"The dependency {requirement} has no floor. Give it one with >=.")


def version_in(text: str) -> Version:
    """Of a `pyproject.toml` or a `version.py`."""
    if found := re.search(r'^(?:__version__|version) = "(.+)"', text, re.MULTILINE):
        return Version(found[1])
    raise Failure("No version is stated.")
