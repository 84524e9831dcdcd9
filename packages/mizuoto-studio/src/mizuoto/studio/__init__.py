"""Books, scripts, dubbing and batches."""
