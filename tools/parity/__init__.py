"""Live comparisons with each upstream: `python tools/dev.py parity NAME`."""
