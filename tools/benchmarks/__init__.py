"""Benchmarks, each beside its peer in one run: `python tools/dev.py bench NAME`."""
