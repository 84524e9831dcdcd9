"""Joining a Ray cluster, and choosing what each worker asks of it."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from urllib.parse import urlsplit

from mizuoto.core import MizuotoError, RequestError, codes, install_command
from mizuoto.studio.errors import brief

_CONNECT_SECONDS = 10
_START_HINT = "Start a cluster with `ray start --head`, and give the address that it prints, or auto."


@dataclass(frozen=True)
class Layout:
    workers: int
    cpus: int
    gpus: int


def check_address(address: str) -> None:
    """Ray would take `local` or nothing for an order to start a cluster, which is its owner's to do."""
    if address != "auto" and _host_and_port(address) is None:
        raise RequestError(f"{brief(address)} is not the address of a Ray cluster.", _START_HINT)
    if not find_spec("ray"):
        hint = f"Run: {install_command('ray', 'mizuoto-studio')}"
        raise RequestError("Running on a cluster needs the ray extra.", hint, codes.DEPENDENCY_MISSING)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """An app's own connection is used as it is, and left open."""
    import ray
    from ray.exceptions import RayError

    if ray.is_initialized():
        yield
        return
    try:
        if place := _host_and_port(address):  # Ray itself would keep trying for minutes
            socket.create_connection(place, _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ImportError, RayError) as error:
        message = f"Could not join the Ray cluster at {brief(address)}: {str(error).strip().rstrip('.')}."
        raise MizuotoError(message, _START_HINT) from error
    try:
        yield
    finally:
        ray.shutdown()


def lay_out(nodes: Sequence[dict[str, float]], workers: int | None, *, on_gpus: bool) -> Layout:
    """A worker a GPU, or else a worker a machine: an engine uses all the cores that it is given."""
    gpus = [int(node.get("GPU", 0)) for node in nodes]
    count = workers or (sum(gpus) if on_gpus else sum(node.get("CPU", 0) >= 1 for node in nodes)) or 1
    if on_gpus:
        return Layout(count, cpus=1, gpus=1)
    cores = [int(node.get("CPU", 0)) for node in nodes if node.get("CPU", 0) >= 1]
    shares = range(min(cores, default=1), 0, -1)
    return Layout(count, next((share for share in shares if sum(n // share for n in cores) >= count), 1), gpus=0)


def _host_and_port(address: str) -> tuple[str, int] | None:
    try:
        parts = urlsplit(address if address.startswith("ray://") else f"//{address}")
        port = parts.port or (10001 if parts.scheme else None)
    except ValueError:
        return None
    return (parts.hostname, port) if parts.hostname and port else None
