"""Giving memory back to the system. Where there is no way to, these do nothing."""

import ctypes
import mmap
import sys
from functools import cache
from pathlib import Path

from torch import Tensor


@cache
def _libc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if sys.platform == "linux" else None


def discard_mapped(tensor: Tensor) -> None:
    """Drop a finished tensor's pages if they are mapped from a file. They would stay while any tensor of it lives.

    Reading the tensor afterwards gives what the file holds.
    """
    libc = _libc()
    if libc is None or not (tensor.is_cpu and tensor.is_contiguous()):
        return
    start = -(-tensor.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    end = (tensor.data_ptr() + tensor.nbytes) // mmap.PAGESIZE * mmap.PAGESIZE
    if start < end and _is_file_mapping(start, end):
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


def _is_file_mapping(start: int, end: int) -> bool:
    try:
        lines = Path("/proc/self/maps").read_bytes().splitlines()
    except OSError:
        return False
    for line in lines:
        low, high = (int(address, 16) for address in line.partition(b" ")[0].split(b"-"))
        if low <= start and end <= high:
            return line.split()[4] != b"0"  # the inode
    return False


def trim_heap() -> None:
    """glibc keeps freed memory that lies between live blocks until it is asked for it."""
    if trim := getattr(_libc(), "malloc_trim", None):
        trim(0)
