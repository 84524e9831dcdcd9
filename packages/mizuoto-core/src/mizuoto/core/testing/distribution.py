"""The rules for an engine's wheel."""

import ast
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from mizuoto.core.inference import BUILTIN
from mizuoto.core.testing.results import Skipped, fail_on
from mizuoto.core.testing.source import Module
from mizuoto.core.testing.subject import EngineName, Subject, subject_of


def check_gated_distribution(engine: EngineName) -> None:
    """It is `mizuoto-<id>`, keeps its version in `version.py`, and admits a bounded range of core."""
    subject = subject_of(engine)
    faults = [*_name(subject), *_version_file(subject), *_bounds(subject)]
    if canonicalize_name(subject.distribution.name) != canonicalize_name(f"mizuoto-{subject.manifest.id}"):
        faults.append(f"The distribution is {subject.distribution.name}. Name it mizuoto-{subject.manifest.id}.")
    fail_on(faults)


def check_distribution(engine: EngineName) -> None:
    """What holds for every engine's wheel, and for a gated one the rest too."""
    subject = subject_of(engine)
    if subject.manifest.id in BUILTIN:
        raise Skipped("It is part of core.")
    if subject.manifest.licence.gated:
        check_gated_distribution(engine)
    fail_on([*_name(subject), *_bounds(subject)])


def _name(subject: Subject) -> Iterator[str]:
    named, actual = subject.manifest.distribution, subject.distribution.name
    if canonicalize_name(named) != canonicalize_name(actual):
        yield f"The manifest's distribution is {named!r}, but the engine is installed by {actual}."


def _version_file(subject: Subject) -> Iterator[str]:
    path, installed = subject.folder / "version.py", subject.distribution.version
    stated = None
    for node in Module("version", path).tree.body if path.is_file() else ():
        match node:
            case ast.Assign([ast.Name("__version__")], ast.Constant(str(version))) | ast.AnnAssign(
                ast.Name("__version__"), _, ast.Constant(str(version))
            ):
                stated = version
    if stated is None:
        yield f'{path} must hold the version, as __version__ = "{installed}".'
    elif Version(stated) != Version(installed):
        yield f"{path} says {stated}, but the installed distribution is {installed}."


def _bounds(subject: Subject) -> Iterator[str]:
    ours = [r for r in subject.requirements if canonicalize_name(r.name).startswith("mizuoto-")]
    if not any(canonicalize_name(r.name) == "mizuoto-core" and "extra" not in str(r.marker) for r in ours):
        yield f"{subject.distribution.name} does not depend on mizuoto-core."
    for requirement in ours:
        if not is_bounded(requirement.specifier):
            yield f"The dependency {requirement} needs a lower and an upper bound, as in >=0.1,<0.2."


def is_bounded(versions: SpecifierSet) -> bool:
    operators = {specifier.operator for specifier in versions}
    return bool(operators & {">=", ">", "~=", "=="} and operators & {"<", "<=", "~=", "=="})
