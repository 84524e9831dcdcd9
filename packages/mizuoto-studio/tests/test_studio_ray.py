"""`batch --ray`. Ray contacts outside addresses, so it is only ever started where there is nothing but loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from mizuoto.core import Mizuoto
from mizuoto.studio.batches.cluster import Layout, lay_out

#: With a process namespace too, all of Ray ends when the scenario does.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.fixture
def isolated():
    if not find_spec("ray"):
        pytest.skip("needs the ray extra")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here, and Ray must not start outside one")
    with tempfile.TemporaryDirectory() as folder:  # short, since Ray's sockets go in it

        def isolated(*arguments):
            environment = os.environ | {"RAY_TMPDIR": folder, "RAY_USAGE_STATS_ENABLED": "0"}
            environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
            command = [*ISOLATED, sys.executable, *arguments]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        yield isolated


def test_a_cluster_makes_the_same_files_without_a_shared_disk_though_a_worker_is_killed(isolated, write, clip, names):
    with Mizuoto("given/home") as tts:
        tts.voices.add("me", clip("given/me.wav", 400), "Ah.")
    voices = [
        {"model": "dummy/batch"},
        {"model": "dummy/clone", "ref_audio": "me.wav", "ref_text": "Oh."},
        {"model": "dummy/clone", "voice": "me"},
    ]
    slowly = {"params": {"step_seconds": 0.03, "fail_on": "Boom"}}
    rows = [{"id": n, "text": f"Row {n} is {'very ' * (n % 5)}good. So it is.", **voices[n % 3]} for n in range(30)]
    write("given/list.jsonl", "".join(json.dumps(row | slowly) + "\n" for row in rows))

    report = isolated(str(Path(__file__).with_name("ray_scenario.py")))

    assert (len(report["killed"]), report["most busy"]) == (1, 2)
    assert (report["ray"]["status"], report["ray"]["spoken"]) == (0, 30)
    assert "1 worker died" in report["ray"]["warnings"][0]
    local, ray = ({path.name: path.read_bytes() for path in Path("made", name).iterdir()} for name in ("local", "ray"))
    assert len(ray) == 31
    assert ray == local
    assert names("private") == []
    assert report["again"]["skipped"] == 30
    assert "Could not join" in report["no cluster"]["error"]["message"]


@pytest.mark.parametrize("address", ["local", "", "host", "host:port", "http://host:8265"])
def test_no_address_starts_a_cluster(refused, write, monkeypatch, address):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "ray start --head" in refused("batch", write("l.txt", "A."), "-o", "out", "--ray", address)


def test_without_ray_the_extra_is_named(refused, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "[ray]" in refused("batch", write("l.txt", "A."), "-o", "out", "--ray", "auto")


@pytest.mark.parametrize(
    ("nodes", "workers", "on_gpus", "layout"),
    [
        ([{"CPU": 8}, {"CPU": 8}, {}], None, False, Layout(2, 8, 0)),
        ([{"CPU": 8}, {"CPU": 8}], 6, False, Layout(6, 2, 0)),
        ([{"CPU": 3}, {"CPU": 3}], 3, False, Layout(3, 1, 0)),
        ([{"CPU": 8, "GPU": 4}, {"CPU": 8, "GPU": 1}], None, True, Layout(5, 1, 1)),
        ([{}], None, False, Layout(1, 1, 0)),
    ],
)
def test_workers_fit_the_cluster(nodes, workers, on_gpus, layout):
    assert lay_out(nodes, workers, on_gpus=on_gpus) == layout
