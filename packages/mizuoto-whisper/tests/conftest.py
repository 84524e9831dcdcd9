"""whisper-base, and real speech from Piper to give it."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import soxr

from mizuoto.whisper import WhisperTranscriber


@pytest.fixture(scope="session")
def whisper():
    return WhisperTranscriber(None, "auto")


@pytest.fixture(scope="session")
def tts(tmp_path_factory):
    from mizuoto.core import Mizuoto

    with Mizuoto(home=tmp_path_factory.mktemp("home")) as opened:
        yield opened


@pytest.fixture(scope="session")
def say(tts):
    def samples(text):
        speech = tts.speak(text, seed=1)
        return soxr.resample(speech.samples, speech.sample_rate, 16000)

    return samples


@pytest.fixture
def tiny_model(tmp_path):
    """Random weights and a vocabulary of letters, saved by transformers."""
    import torch
    from transformers import WhisperConfig, WhisperForConditionalGeneration, WhisperTokenizer

    def make(**saving):
        folder = tmp_path / "tiny"
        marks = ["endoftext", "startoftranscript", "transcribe", "nospeech", "notimestamps"]
        vocabulary = {word: index for index, word in enumerate([*"abcdefgh", *(f"<|{mark}|>" for mark in marks)])}
        sizes = {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads")}
        ids = {f"{name}_token_id": 8 for name in ("pad", "bos", "eos", "decoder_start")}
        config = WhisperConfig(vocab_size=13, d_model=8, encoder_ffn_dim=8, decoder_ffn_dim=8, **sizes, **ids)
        torch.manual_seed(0)
        WhisperForConditionalGeneration(config).save_pretrained(folder, **saving)
        WhisperTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
        return folder

    return make


@pytest.fixture
def hub(tmp_path):
    """Serves `tiny_model`'s folder as me/tiny. `.asked` lists the paths asked for, and `.refused` those that fail."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, commit = self.path.partition("?")[0], "1" * 40
            server.asked.append(path)
            files = {file.name: file.read_bytes() for file in (tmp_path / "tiny").iterdir()}
            name = path.rpartition("/")[2]
            if "me/tiny" not in path:
                body = b""
            elif "/tree/" in path:
                tree = [{"type": "file", "path": file, "size": len(files[file]), "oid": commit} for file in files]
                body = json.dumps(tree).encode()
            else:
                body = files.get(name, b"")
            self.send_response(403 if name in server.refused else 200 if "me/tiny" in path else 404)
            if "me/tiny" not in path:
                self.send_header("X-Error-Code", "RepoNotFound")
            tag = hashlib.sha256(body).hexdigest()
            for header, value in {"X-Repo-Commit": commit, "ETag": f'"{tag}"', "Content-Length": len(body)}.items():
                self.send_header(header, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.refused = [], set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
