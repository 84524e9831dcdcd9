"""Runs batches on a real Ray. test_studio_ray.py starts it, in namespaces of its own, and reads what it prints."""

import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

ADDRESS = "127.0.0.1:6379"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def start_cluster():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must have no network but loopback"
    assert os.getpid() == 1, "Ray's processes must end with this one"
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))
    flags = ["--num-cpus=2", "--include-dashboard=false", "--disable-usage-stats", "--object-store-memory=100000000"]
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--node-ip-address=127.0.0.1", *flags]
    environment = os.environ | {"MIZUOTO_HOME": str(Path("workers-home").absolute())}
    subprocess.run(command, env=environment, check=True, stdout=sys.stderr)


def busy_workers():
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes().startswith(b"ray::Worker.speak"):
                found.append(int(path.parent.name))
    return found


def batch(folder, *arguments, meanwhile=lambda: None):
    command = [sys.executable, "-m", "mizuoto.core", "batch", "--json", "-o", folder, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            meanwhile()
            time.sleep(0.02)
        return {"status": process.returncode} | json.load(process.stdout)


def main():
    """The driver's files are on a disk that the workers lack: see `hide`."""
    shutil.copytree("../given", ".", dirs_exist_ok=True)
    os.environ["MIZUOTO_HOME"] = str(Path("home").absolute())
    killed, most_busy = [], 0

    def kill_one():
        nonlocal most_busy
        busy = busy_workers()
        most_busy = max(most_busy, len(busy))
        if len(busy) == 2 and not killed:
            killed.append(busy[0])
            os.kill(busy[0], signal.SIGKILL)

    report = {
        "local": batch("local", "list.jsonl"),
        "ray": batch("ray", "list.jsonl", "--ray", ADDRESS, "--workers", "2", meanwhile=kill_one),
        "again": batch("ray", "list.jsonl", "--ray", "127.0.0.1:1"),
        "no cluster": batch("none", "list.jsonl", "--ray", "127.0.0.1:1"),
    }
    shutil.copytree(".", "../made")
    print(json.dumps(report | {"killed": killed, "most busy": most_busy}))


def hide():
    """Run `main` with a private disk over the folder `private`."""
    Path("private").mkdir()
    script = 'mount -t tmpfs none private && cd private && exec "$@"'
    subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, __file__, "drive"], check=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["drive"]:
        main()
    else:
        start_cluster()
        hide()
