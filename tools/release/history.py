"""Earlier versions of our packages, from git."""

import tarfile
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from release.steps import run
from release.workspace import Failure, Package, version_in


def oldest(package: Package, admitted: SpecifierSet, scratch: Path) -> tuple[Package, str]:
    """The source of the oldest version that is admitted, and where it is from."""
    commits = versions(package)
    version = min(admitted.filter(commits, prereleases=True), default=None)
    if version is None:
        raise Failure(f"No commit carries a version of {package.name} in {admitted}.")
    if (commit := commits[version]) is None:
        return package, f"{package.name} {version} (not released: the working tree)"
    folder = scratch / commit / package.name
    if not folder.exists():
        folder.mkdir(parents=True)
        archive = folder.with_suffix(".tar")
        run("git", "archive", "--output", archive, commit, ".", cwd=package.folder)
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
    return Package(folder), f"{package.name} {version} ({commit[:10]})"


def versions(package: Package) -> dict[Version, str | None]:
    """Each version, and the commit that carried it: the one with its release tag, else the last. None is the tree."""

    def git(*arguments: str) -> list[str]:
        return run("git", *arguments, cwd=package.folder).split()

    if git("rev-parse", "--is-shallow-repository") == ["true"]:
        raise Failure("This clone lacks the history. Run: git fetch --unshallow --tags")
    found: dict[Version, str | None] = {package.version: None}
    # A version's last commit is the parent of one that changed the file which states it.
    changes = git("log", "--first-parent", "--format=%H", "--", package.version_file)
    for commit in ["HEAD", *(f"{change}^" for change in changes[:-1])]:
        try:
            text = run("git", "show", f"{commit}:./{package.version_file}", cwd=package.folder)
        except Failure:  # the package is younger
            continue
        found.setdefault(version_in(text), git("rev-parse", commit)[0])
    for tag in git("tag", "--list", f"{package.name}-v[0-9]*"):
        found[Version(tag.removeprefix(f"{package.name}-v"))] = git("rev-parse", f"{tag}^{{commit}}")[0]
    return found
