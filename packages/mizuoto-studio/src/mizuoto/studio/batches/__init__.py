"""From a list of rows to a file for each."""
