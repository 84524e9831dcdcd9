"""Text handling that torch engines share."""
