"""The hubs that models come from, behind one small interface.

Their own download functions are not used: Hugging Face's cannot resume in a later run, and ModelScope's
reports no progress and first fetches whatever address the endpoint names.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar

from mizuoto.core import codes
from mizuoto.core.engines.models import ModelFiles
from mizuoto.core.errors import RequestError
from mizuoto.core.install import install_command
from mizuoto.core.settings import SettingsFile

_TIMEOUT_SECONDS = 30.0


class Refused(Exception):
    """The hub answered with an error."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


@dataclass(frozen=True)
class Body:
    #: The offset that the blocks start at: 0 where the hub ignored the range.
    start: int
    blocks: Iterator[bytes]


@dataclass(frozen=True)
class Listed:
    path: str
    size: int
    sha256: str | None


@dataclass(frozen=True)
class Hub(ABC):
    kind: ClassVar[str]
    default_revision: ClassVar[str]
    endpoint: str
    repository: str

    @abstractmethod
    def open(self, path: str, revision: str, offset: int) -> AbstractContextManager[Body]: ...

    @abstractmethod
    def listing(self, subdir: str, revision: str) -> tuple[str, list[Listed]]:
        """The revision to pin, and its files."""


@dataclass(frozen=True)
class HuggingFace(Hub):
    kind = "hf"
    default_revision = "main"
    #: The user's token goes to their chosen endpoint only, never to a mirror.
    sends_token: bool = True

    @contextmanager
    def open(self, path: str, revision: str, offset: int) -> Iterator[Body]:
        from huggingface_hub import constants, get_session, get_token, hf_hub_url

        url = hf_hub_url(self.repository, path, revision=revision, endpoint=self.endpoint)
        # The client's own header builder first contacts its default endpoint, whichever one the user chose.
        token = get_token() if self.sends_token and not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else None
        headers = {"User-Agent": "mizuoto"} | ({"Authorization": f"Bearer {token}"} if token else {}) | _range(offset)
        timeout = max(_TIMEOUT_SECONDS, constants.HF_HUB_DOWNLOAD_TIMEOUT)
        with get_session().stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as response:
            yield _body(response, offset, response.iter_bytes())

    def listing(self, subdir: str, revision: str) -> tuple[str, list[Listed]]:
        from huggingface_hub import HfApi, RepoFile

        api = HfApi(endpoint=self.endpoint, token=None if self.sends_token else False)
        commit = api.model_info(self.repository, revision=None if revision == "main" else revision).sha or revision
        tree = api.list_repo_tree(self.repository, subdir.strip("/") or None, recursive=True, revision=commit)
        files = [file for file in tree if isinstance(file, RepoFile)]
        return commit, [Listed(file.path, file.size, file.lfs.sha256 if file.lfs else None) for file in files]


class ModelScope(Hub):
    kind = "modelscope"
    default_revision = "master"

    @contextmanager
    def open(self, path: str, revision: str, offset: int) -> Iterator[Body]:
        api = self._api()
        try:
            response = api.legacy.download_stream(self.repository, "model", path, revision, _range(offset))
        except Exception as error:
            if status := getattr(error, "status_code", None):
                raise Refused(status) from error
            raise
        with response:
            yield _body(response, offset, response.iter_content(1 << 16))

    def listing(self, subdir: str, revision: str) -> tuple[str, list[Listed]]:
        files = self._api().list_repo_files(self.repository, "model", revision=revision)
        return revision, [Listed(file.path, file.size, file.sha256 or None) for file in files if file.type != "tree"]

    def _api(self) -> Any:
        os.environ.setdefault("MODELSCOPE_DOWNLOAD_INTRA_CLOUD", "false")
        from modelscope_hub import HubApi

        return HubApi(endpoint=self.endpoint)


def is_offline() -> bool:
    flags = (os.environ.get(name, "") for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"))
    return any(flag.lower() in ("1", "on", "yes", "true") for flag in flags)


def hubs_for(files: ModelFiles, settings: SettingsFile) -> list[Hub]:
    """The places to try, in order."""
    sources = [source for source in settings.get("download.sources") if getattr(files, source)]
    if not sources:
        message = f"{files.hf or files.modelscope} is on none of the sources in download.sources."
        raise RequestError(message, "Run: mizuoto config set download.sources hf,modelscope")
    hubs: list[Hub] = []
    for source in sources:
        if source == "hf" and files.hf:
            endpoint = settings.get("download.hf_endpoint") or os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
            hubs.append(HuggingFace(endpoint.rstrip("/"), files.hf))
            hubs += [HuggingFace(mirror, files.hf, sends_token=False) for mirror in settings.get("download.mirrors")]
        elif files.modelscope and find_spec("modelscope_hub"):
            endpoint = settings.get("download.modelscope_endpoint") or os.environ.get("MODELSCOPE_ENDPOINT")
            hubs.append(ModelScope((endpoint or "https://modelscope.cn").rstrip("/"), files.modelscope))
    if not hubs:
        message = f"Downloading {files.modelscope} from ModelScope needs the modelscope extra."
        raise RequestError(message, f"Run: {install_command('modelscope')}", codes.DEPENDENCY_MISSING)
    return hubs


def _range(offset: int) -> dict[str, str]:
    return {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})


def _body(response: Any, offset: int, blocks: Iterator[bytes]) -> Body:
    if response.status_code not in (200, 206):
        raise Refused(response.status_code)
    return Body(offset if response.status_code == 206 else 0, blocks)
