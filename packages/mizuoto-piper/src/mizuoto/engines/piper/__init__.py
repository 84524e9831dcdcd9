"""Piper voices on onnxruntime."""

from mizuoto.engines.piper.engine import PiperEngine

__all__ = ["PiperEngine"]
