import shlex
import zipfile

import pytest

from mizuoto.core import install

pytestmark = pytest.mark.skipif("os.name == 'nt'", reason="compares with a POSIX shell's quoting")


def command_for(monkeypatch, origins, *arguments):
    monkeypatch.setattr(install, "_origin", lambda name: origins.get(name, {}))
    return shlex.split(install.install_command(*arguments))[2:]


def test_from_a_checkout(monkeypatch, tmp_path):
    (core := tmp_path / "my code/packages/mizuoto-core").mkdir(parents=True)
    assert command_for(monkeypatch, {"mizuoto-core": {"url": core.as_uri()}}, "av") == [f"{tmp_path}/my code[av]"]


def test_from_git_at_the_same_commit(monkeypatch):
    origin = {"url": "https://example.org/m.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    wanted = "mizuoto-workspace[asr] @ git+https://example.org/m.git@abc"
    assert command_for(monkeypatch, {"mizuoto-workspace": origin}, "asr") == [wanted]


def test_from_wheels_with_every_sibling_by_file(monkeypatch, tmp_path):
    wheels = {}
    for name, needs in {"core": "numpy", "nn": "mizuoto-core", "omnivoice": "mizuoto-nn<1"}.items():
        wheels[name] = tmp_path / f"mizuoto_{name}-1-py3-none-any.whl"
        with zipfile.ZipFile(wheels[name], "w") as archive:
            archive.writestr("x.dist-info/METADATA", f"Requires-Dist: {needs}\nProvides-Extra: ray\n")
    origins = {"mizuoto-core": {"url": wheels["core"].as_uri()}}
    assert command_for(monkeypatch, origins, "omnivoice", "mizuoto-omnivoice") == [
        str(wheels["omnivoice"]),
        str(wheels["nn"]),
    ]
    assert command_for(monkeypatch, origins, "av") == [f"{wheels['core']}[av]"]
    assert command_for(monkeypatch, origins, "ray", "mizuoto-nn") == [f"{wheels['nn']}[ray]"]
