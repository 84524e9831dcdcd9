"""Build every wheel and sdist, or those named, into dist/."""

import argparse
import shutil
import sys
import tarfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from maintain.environment import ROOT
from release.licences import PinnedLicence, pinned_licences
from release.steps import reporting, run, scratch_folder
from release.workspace import Package, chosen, packages


@dataclass(frozen=True)
class Built:
    sdist: Path
    wheel: Path


@reporting
def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="dev.py build", description=__doc__)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder to write to")
    parser.add_argument("--release", action="store_true", help="put the pinned licence texts in, or fail")
    arguments = parser.parse_args(argv)
    licences = pinned_licences(packages().values()) if arguments.release else []
    for built in build(chosen(arguments.packages), arguments.out, licences).values():
        print(built.sdist, built.wheel, sep="\n")
    return 0


def build(sources: Iterable[Package], out: Path, licences: Sequence[PinnedLicence] = ()) -> dict[str, Built]:
    """Each is built from a copy, so that the checkout is never written to. `out` changes only if all succeed."""
    with scratch_folder() as scratch:
        made = {}
        for source in sources:
            package = source.copy_to(scratch / "sources")
            for licence in licences:
                for place in licence.places(package):
                    (package.folder / place).parent.mkdir(parents=True, exist_ok=True)
                    (package.folder / place).write_bytes(licence.download(scratch / "licences"))
            made[package.name] = built = _archives(package, scratch)
            for licence in licences:
                licence.require_in(built.sdist, package)
                licence.require_in(built.wheel, package)
        out.mkdir(parents=True, exist_ok=True)
        return {name: Built(_moved(built.sdist, out), _moved(built.wheel, out)) for name, built in made.items()}


def wheels(sources: Iterable[Package], out: Path, licences: Sequence[PinnedLicence] = ()) -> dict[str, Path]:
    return {name: built.wheel for name, built in build(sources, out, licences).items()}


def _archives(package: Package, scratch: Path) -> Built:
    """The wheel is made from the sdist, which is so known to be complete."""
    sdist = _hatchling("sdist", package.folder)
    with tarfile.open(sdist) as archive:
        archive.extractall(scratch / "sdists", filter="data")
    return Built(sdist, _hatchling("wheel", scratch / "sdists" / sdist.name.removesuffix(".tar.gz")))


def _hatchling(target: str, folder: Path) -> Path:
    run(sys.executable, "-m", "hatchling", "build", "--target", target, cwd=folder)
    (archive,) = (folder / "dist").iterdir()
    return archive


def _moved(archive: Path, out: Path) -> Path:
    partial = Path(shutil.copyfile(archive, out / f".{archive.name}.part"))
    return partial.replace(out.resolve() / archive.name)
