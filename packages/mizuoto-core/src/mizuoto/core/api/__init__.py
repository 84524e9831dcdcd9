"""The classes that apps call. They are exported from `mizuoto.core`."""
