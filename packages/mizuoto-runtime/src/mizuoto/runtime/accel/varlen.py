"""FlashAttention's kernel for packed and windowed sequences, from `flash-attn` or from torch itself."""

import importlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from mizuoto.runtime.accel.calls import Call, sdpa
from mizuoto.runtime.accel.masks import MaskInfo

_log = logging.getLogger(__name__)

#: From q, k and v as (time, heads, width), the offsets, the longest sequence, the scale, and how far a query sees
#: behind and ahead (-1 for no limit).
Kernel = Callable[[Tensor, Tensor, Tensor, Tensor, int, float | None, tuple[int, int]], Tensor]


def flash_attn(
    q: Tensor, k: Tensor, v: Tensor, offsets: Tensor, longest: int, scale: float | None, reach: tuple[int, int]
) -> Tensor:
    function = importlib.import_module("flash_attn").flash_attn_varlen_func
    output: Tensor = function(
        q, k, v, offsets, offsets, longest, longest, softmax_scale=scale, causal=reach[1] == 0, window_size=reach
    )
    return output


def torch_flash(
    q: Tensor, k: Tensor, v: Tensor, offsets: Tensor, longest: int, scale: float | None, reach: tuple[int, int]
) -> Tensor:
    behind, ahead = reach
    output: Tensor = torch.ops.aten._flash_attention_forward(
        *(q, k, v, offsets, offsets, longest, longest),
        dropout_p=0.0,
        is_causal=ahead == 0,
        return_debug_mask=False,
        scale=scale,
        window_size_left=behind,
        window_size_right=ahead,
    )[0]
    return output


@dataclass
class Varlen:
    """A backend. It tries its kernel on a small case of each kind of call, and passes on the kinds that fail."""

    kernel: Kernel
    device_type: str = "cuda"
    _works: dict[tuple[object, ...], bool] = field(default_factory=dict)

    def __call__(self, call: Call) -> Tensor | None:
        info, q = call.info, call.q
        if info is None or q.device.type != self.device_type or q.dtype not in (torch.float16, torch.bfloat16):
            return None
        if not (info.is_packed or info.window) or info.lengths is not None or len(q) != 1 or not call.is_square:
            return None
        if q.requires_grad or call.v.shape != call.k.shape or (info.packed and sum(info.packed) != q.shape[2]):
            return None
        causal = call.causal or info.causal
        kind = (q.device, q.dtype, q.shape[1], call.k.shape[1], q.shape[3], causal, info.window is None)
        if kind not in self._works:
            self._works[kind] = self._passes_trial(call)
        return self._run(call, info) if self._works[kind] else None

    def _run(self, call: Call, info: MaskInfo) -> Tensor:
        q, k, v = (tensor[0].transpose(0, 1).contiguous() for tensor in (call.q, call.k, call.v))
        behind = -1 if info.window is None else info.window - 1
        reach = (behind, 0 if call.causal or info.causal else behind)
        longest = max(info.packed) if info.packed else info.longest or len(q)
        output = self.kernel(q, k, v, info.boundaries(len(q), q.device), longest, call.scale, reach)
        return output.transpose(0, 1)[None]

    def _passes_trial(self, call: Call) -> bool:
        assert call.info is not None
        info = replace(call.info, packed=(9, 0, 1, 22), offsets=None, window=call.info.window and 3)
        generator = torch.Generator().manual_seed(0)
        q, k, v = (
            torch.randn(1, like.shape[1], 32, like.shape[3], generator=generator, device="cpu").to(like)
            for like in (call.q, call.k, call.v)
        )
        trial = Call(q, k, v, None, call.causal, 0.1, info)
        try:
            torch.testing.assert_close(self._run(trial, info), trial.run(sdpa), rtol=0.03, atol=0.03)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # not installed, built for another torch, an older GPU, a wrong answer...
            _log.debug("Attention by %s is not used: %s", self.kernel, error)
            return False
        return True
