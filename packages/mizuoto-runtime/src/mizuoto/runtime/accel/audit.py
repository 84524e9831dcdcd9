"""Finding what a graph cannot hold, by watching a step's operations."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

_aten = torch.ops.aten
#: A boolean index hides a `nonzero`.
_INDEXING = (_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_)


class NotCapturable(Exception):
    """A step did something that a replay would not repeat."""


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class Audit(TorchDispatchMode):
    """Raises `NotCapturable`. Given the `known` tensors, it also refuses any other that the step did not make."""

    def __init__(self, known: Iterable[Tensor] | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._known = None if known is None else {_storage(tensor) for tensor in known}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # In inference mode, composite operations such as `item` and `dropout` arrive whole.
        if "scaled_dot_product" not in func.name():
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        inputs = list(tensors_in([*args, *kwargs.values()]))
        if fault := _fault(func, args, kwargs) or self._stranger(func, inputs):
            raise NotCapturable(f"{func.name()} {fault}")
        result = self.run(func, args, kwargs)
        outputs = list(tensors_in(result))
        if "copy" in func.name() and len({tensor.device for tensor in (*inputs, *outputs) if tensor.ndim}) > 1:
            raise NotCapturable(f"{func.name()} copies between devices")
        if self._known is not None:
            self._known.update(map(_storage, outputs))
        return result

    def run(self, func: Any, args: Any, kwargs: Any) -> Any:
        return func(*args, **kwargs)

    def _stranger(self, func: Any, inputs: list[Tensor]) -> str | None:
        if self._known is not None and func.overloadpacket is not _aten.lift_fresh:
            for tensor in inputs:
                if tensor.ndim and _storage(tensor) not in self._known:
                    return f"uses a tensor of shape {tuple(tensor.shape)} that is neither input, state nor weight"
        return None


def _fault(func: Any, args: Any, kwargs: Any) -> str | None:
    if func.overloadpacket in _INDEXING:
        masked = any(index.dtype == torch.bool for index in tensors_in(args[1]))
        return "has a boolean index, whose size depends on the data" if masked else None
    if torch.Tag.data_dependent_output in func.tags:
        return "waits for a value on the host"
    if torch.Tag.dynamic_output_shape in func.tags and kwargs.get("output_size") is None:
        return "has a shape that depends on the data"
    # Attention is tagged for its dropout, which is not used.
    if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in func.name():
        return "draws random numbers"
    # A lone number, as in `x[0] = 1.0`, becomes an argument of the kernel.
    if func.overloadpacket is _aten.lift_fresh and args[0].ndim:
        return "takes data from the host"
    return None
