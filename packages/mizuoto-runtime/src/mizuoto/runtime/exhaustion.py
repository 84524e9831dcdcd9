"""Recognising that a device has run out of memory."""

import torch

#: The CPU's and Metal's allocators, and CUDA's libraries, raise a plain RuntimeError.
_WORDS = ("can't allocate memory", "cannot allocate memory", "not enough memory", "out of memory", "_alloc_failed")


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(words in str(error).lower() for words in _WORDS)
