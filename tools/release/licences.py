"""Licence texts that the repository may not hold. A release gets each by its pinned size and SHA-256."""

import hashlib
import tarfile
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mizuoto.core import MizuotoError
from mizuoto.core.engines.models import ModelFiles
from mizuoto.core.engines.parsing import read_manifest
from mizuoto.core.models.download import fetch
from mizuoto.core.models.hubs import hubs_for, is_offline
from mizuoto.core.models.pins import PinnedFile, Pins, read_pins
from mizuoto.core.settings import SettingsFile, find_home
from release.steps import expect
from release.workspace import CORE, Failure, Package

_CORE_FOLDER = "src/mizuoto/core/engines/manifests/licences"


@dataclass(frozen=True)
class PinnedLicence:
    owner: Package
    #: Its name in `manifests/licences/`.
    name: str
    folder: Path
    repository: ModelFiles
    pins: Pins
    pin: PinnedFile

    def places(self, package: Package) -> list[Path]:
        """Where the text goes in a package's source."""
        if package.name == self.owner.name:
            return [self.folder / self.name, Path("LICENSE")]
        return [Path(_CORE_FOLDER, self.name)] if package.name == CORE else []

    def download(self, folder: Path) -> bytes:
        refusal = f"The licence text of {self.owner.name} is needed for a release."
        target = folder / self.pin.sha256
        if not self.pin.matches(target):
            expect(not is_offline(), f"{refusal} Unset HF_HUB_OFFLINE.")
            try:
                fetch(self.pin, target, hubs_for(self.repository, SettingsFile(find_home())), self.pins.revisions)
            except MizuotoError as error:
                raise Failure(f"{refusal} {error}") from error
        return target.read_bytes()

    def require_in(self, archive: Path, package: Package) -> None:
        members = _members(archive)
        for place in self.places(package):
            ending = "/" + place.as_posix().removeprefix("src/")
            found = {hashlib.sha256(data).hexdigest() for name, data in members if f"/{name}".endswith(ending)}
            fault = f"{archive.name} lacks the pinned licence text at {ending[1:]}, and must not be published."
            expect(found == {self.pin.sha256}, f"{fault} Build it with: python tools/dev.py release")


def pinned_licences(packages: Iterable[Package]) -> list[PinnedLicence]:
    found = []
    for package in packages:
        if not (path := package.manifest_path):
            continue
        manifest = read_manifest(path)
        licence, data = manifest.licence, path.parent / "manifests"
        if licence.file and licence.source and (files := manifest.models[0].files):
            pins = read_pins(data / "files" / files.manifest)
            pin = next(file for file in pins.files if file.path == licence.source)
            folder = (data / "licences").relative_to(package.folder)
            found.append(PinnedLicence(package, licence.file, folder, files, pins, pin))
    return found


def _members(archive: Path) -> list[tuple[str, bytes]]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            return [(name, wheel.read(name)) for name in wheel.namelist()]
    with tarfile.open(archive) as sdist:
        return [(member.name, file.read()) for member in sdist if (file := sdist.extractfile(member))]
