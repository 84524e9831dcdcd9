"""Linear layers with 8-bit weights, for the CPU. They need no calibration data."""

from mizuoto.runtime.int8.layers import Int8Linear, quantize

__all__ = ["Int8Linear", "quantize"]
