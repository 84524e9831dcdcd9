"""From a file to chapters of passages."""
