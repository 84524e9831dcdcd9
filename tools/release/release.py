"""Build and try the one package that a tag names, ready to publish."""

import argparse
import os
import shutil
from pathlib import Path

from maintain.environment import ROOT
from release.build import build, wheels
from release.licences import pinned_licences
from release.sandbox import Sandbox
from release.smoke import alone, check_contents
from release.steps import expect, reporting, run, scratch_folder
from release.workspace import Failure, Package, chosen, packages, with_siblings

#: On PyPI these names are another project's. Their wheels go out as GitHub release assets only.
_NOT_ON_PYPI = ("mizuoto-fishspeech",)


@reporting
def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="dev.py release", description=__doc__)
    parser.add_argument("tag", help="as in mizuoto-core-v0.1.0")
    parser.add_argument("--out", type=Path, default=ROOT / "dist/release", help="a folder that is empty or absent")
    arguments = parser.parse_args(argv)
    package, out = package_for(arguments.tag, ROOT), arguments.out
    expect(not any(out.glob("*")), f"{out} is not empty, and all that it holds would be published.")
    with scratch_folder() as scratch:
        built = build([package], scratch / "dist", pinned_licences(packages().values()))[package.name]
        beside = wheels(chosen(with_siblings([package.name]))[:-1], scratch / "siblings") | {package.name: built.wheel}
        check_contents(beside)
        alone(package, Sandbox(scratch / "sandbox", beside))
        out.mkdir(parents=True, exist_ok=True)
        print(*(shutil.copy(archive, out) for archive in (built.sdist, built.wheel)), sep="\n")
    if outputs := os.environ.get("GITHUB_OUTPUT"):
        with Path(outputs).open("a", encoding="utf-8") as file:
            print(
                f"package={package.name}", f"pypi={str(package.name not in _NOT_ON_PYPI).lower()}", sep="\n", file=file
            )
    return 0


def package_for(tag: str, root: Path) -> Package:
    """The package, if the checkout is exactly what the tag stands for and its siblings are out."""
    known = packages(root)
    package = next((package for package in known.values() if package.tag == tag), None)
    if package is None:
        raise Failure(f"{tag} is no package's name and version. These are: {', '.join(p.tag for p in known.values())}.")
    changes = run("git", "status", "--porcelain", cwd=root)
    expect(not changes, f"A release is made from a commit, and there are changes:\n{changes}")
    tags = run("git", "tag", cwd=root).split()
    is_here = tag not in tags or tag in run("git", "tag", "--points-at", "HEAD", cwd=root).split()
    expect(is_here, f"{tag} is already the tag of another commit. Raise the version.")
    for sibling in package.siblings:
        prefix = f"{sibling.name}-v"
        released = [name.removeprefix(prefix) for name in tags if name.startswith(prefix)]
        expect(
            any(sibling.specifier.filter(released)), f"It needs {sibling}, which has no tag yet. Release that first."
        )
    return package
