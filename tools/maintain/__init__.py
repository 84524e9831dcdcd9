"""The commands behind `tools/dev.py`."""
