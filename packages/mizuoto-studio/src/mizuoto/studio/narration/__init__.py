"""From a document to audio, by way of a cache of spoken segments."""
