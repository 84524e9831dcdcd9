"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from mizuoto.core import codes
from mizuoto.core.inference import EngineError

__all__ = ["save_tensors"]


@contextmanager
def drafting(path: Path, *, shared: bool = False) -> Iterator[Path]:
    """A path to write, which then takes the place of `path`. `shared` is for one that others may be writing too."""
    # A folder, so that a library's own temporary files go too. With a fixed name, the next save clears a killed one's.
    folder = path.with_name(f".{path.name}.{os.urandom(6).hex()}.part" if shared else f".{path.name}.part")
    draft = folder / path.name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.chmod(folder.stat().st_mode & 0o666)  # safetensors ignores the umask
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except (OSError, SafetensorError) as error:
        hint = "Check the folder's permissions and free space, then run the same command again."
        raise EngineError(f"Could not write {path}: {error}.", {"hint": hint}, codes.STORAGE_FAILED) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    """Write a safetensors file, marked as transformers marks its own."""
    with drafting(path) as draft:
        save_file({name: tensor.detach().contiguous() for name, tensor in tensors.items()}, draft, {"format": "pt"})
