"""Blocks that engines share. Import each from its own module."""
