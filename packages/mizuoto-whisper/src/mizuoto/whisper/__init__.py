"""Transcripts, with Whisper."""

from mizuoto.whisper.transcriber import WhisperTranscriber

__all__ = ["WhisperTranscriber"]
