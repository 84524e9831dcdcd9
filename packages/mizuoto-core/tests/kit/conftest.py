import importlib
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from mizuoto.core import plugins
from mizuoto.core.engines.scaffold import write_project


class Project:
    """What `engine new` writes, to be edited and then installed as a real wheel."""

    def __init__(self, name, parent, site):
        self.folder, self.site = write_project(name, parent), site
        (self.package,) = (self.folder / "src").iterdir()

    def edit(self, name, old, new):
        path = self.folder / name if name == "pyproject.toml" else self.package / name
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        return self

    def append(self, name, text):
        (self.package / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.package / name).open("a") as file:
            file.write(f"\n{text}\n")
        return self

    def install(self):
        (wheel,) = WheelBuilder(str(self.folder)).build(directory=str(self.folder / "dist"), versions=["standard"])
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(self.site)
        plugins._scan.cache_clear()
        importlib.invalidate_caches()
        return self


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A site-packages of the test's own, for this process and those that it starts."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    yield folder
    plugins._scan.cache_clear()
    for name in [name for name in sys.modules if (folder / name.partition(".")[0]).exists()]:
        del sys.modules[name]


@pytest.fixture
def project(tmp_path, site):
    return lambda name="hum": Project(name, tmp_path, site)


@pytest.fixture
def python():
    def run(*arguments, cwd=None):
        done = subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
