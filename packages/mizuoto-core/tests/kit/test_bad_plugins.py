"""Real wheels that are broken, incompatible or claim a taken id: `doctor` names each, and the rest goes on."""

import pytest

from mizuoto.core import plugins


@pytest.fixture(autouse=True)
def _only_the_tests_plugins(site, monkeypatch):
    """Or every run of `doctor` would import torch, for the engines of this environment."""
    read = plugins._read
    monkeypatch.setattr(plugins, "_read", lambda folder: read(folder) if folder.startswith(str(site)) else [])
    plugins._scan.cache_clear()


def test_each_is_reported_and_stops_nothing_else(project, cli):
    claims = {name: project(f"not{name}") for name in ("dummy", "good")}
    project("good").install()
    for name, claim in claims.items():
        claim.edit("pyproject.toml", f"\nnot{name} = ", f"\n{name} = ").install()
    project("raises").append("__init__.py", "raise RuntimeError('no licence key')").install()
    project("exits").append("__init__.py", "import os; os._exit(3)").install()
    project("typo").edit("manifest.toml", "devices =", "device =").install()
    project("newer").edit("manifest.toml", 'id = "newer"', 'schema_version = 99\nid = "newer"').install()
    project("lacks").edit("manifest.toml", '["numpy"]', '["absent_library"]').install()
    project("bare").edit("pyproject.toml", "[tool.ruff]", 'exclude = ["manifest.toml"]\n[tool.ruff]').install()
    project("misnamed").edit("engine.py", 'id = "misnamed"', 'id = "other"').install()
    project("future").edit("pyproject.toml", '"mizuoto-core>=', '"mizuoto-core>=99,<100", #').install()

    report = cli("doctor", "--json")
    problems = {found["subject"]: found for found in report.json["findings"] if found["state"] == "problem"}
    expected = {
        "engine raises": "no licence key",
        "engine exits": "status 3",
        "engine typo": "Did you mean 'devices'",
        "engine newer": "schema_version 99",
        "engine lacks": "absent_library",
        "engine bare": "no manifest.toml",
        "engine misnamed": "does not name an Engine with that id",
        "mizuoto-future": "incompatible",
        "mizuoto-notdummy": "taken by mizuoto-core",
        "mizuoto-notgood": "taken by mizuoto-good",
    }
    assert (report.status, set(problems)) == (1, set(expected))
    for subject, words in expected.items():
        assert words in problems[subject]["message"]
        assert problems[subject]["hint"]

    for command in (["engine", "list"], ["model", "list"], ["--help"]):
        assert cli(*command).status == 0
    for engine in ("dummy", "good"):
        assert cli("speak", "Hi.", "-m", f"{engine}/default", "-o", "hi.wav").status == 0
    for engine in ("raises", "typo", "newer", "lacks", "bare", "misnamed"):
        assert cli("speak", "Hi.", "-m", f"{engine}/default", "--json").json["error"]["hint"]
        assert cli("engine", "check", engine, "--json").json["ok"] is False


def test_a_broken_files_manifest_does_not_stop_another_engines_import(project, cli, tmp_path):
    project("unpinned").edit("manifest.toml", "# files =", "files =").install()
    project().install()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.json").write_text('{"model_type": "hum"}')
    assert cli("model", "import", "mine", "--json").json["id"] == "hum/mine"
    assert "unpinned/default" in cli("model", "list").out
