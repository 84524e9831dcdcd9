"""First audio over HTTP beside the library's, and the server under load. Exits with 1 if a target is missed."""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from itertools import takewhile
from pathlib import Path

import av

from benchmarks.timing import hardware, interleaved, report, timed
from mizuoto.core import Mizuoto

MODEL = "piper/en_US-ljspeech-medium"
SENTENCES = Path(__file__).with_name("piper_sentences.txt").read_text(encoding="utf-8").splitlines()[1:]
CONTAINERS = {"pcm": None, "wav": "wav", "mp3": "mp3", "aac": "aac", "flac": "flac", "opus": "ogg"}
CALLERS = 50
MOST_RATIO = 1.2


@contextmanager
def serving(home: Path, model: str) -> Iterator[str]:
    """The address of `mizuoto serve`, in a process of its own."""
    command = [sys.executable, "-m", "mizuoto.core", "serve", "--port=0", "--json", "--preload", f"--model={model}"]
    environment = os.environ | {"MIZUOTO_HOME": str(home), "MIZUOTO_API_KEY": ""}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            lines = takewhile(lambda line: line.rstrip() != b"}", server.stdout or ())
            yield json.loads(b"".join(lines) + b"}")["url"].removeprefix("http://")
        finally:
            server.terminate()


def arrivals(address: str, text: str, format: str) -> list[tuple[float, bytes]]:
    """Each piece of a response, with its seconds from before the connection was opened."""
    start = time.perf_counter()
    with closing(HTTPConnection(address)) as connection:
        connection.request(
            "POST", "/v1/audio/speech", json.dumps({"input": text, "response_format": format, "seed": 1})
        )
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return [(time.perf_counter() - start, piece) for piece in iter(response.read1, b"")]


def holds_audio(data: bytes, format: str) -> bool:
    """A header is no audio: a decoder must get samples from it."""
    if CONTAINERS[format] is None:
        return bool(data)
    with suppress(av.FFmpegError, IndexError), av.open(io.BytesIO(data), "r", format=CONTAINERS[format]) as file:
        return any(frame.samples for frame in file.decode(audio=0))
    return False


def over_http(address: str, text: str, format: str) -> float:
    data = b""
    for seconds, piece in arrivals(address, text, format):
        if holds_audio(data := data + piece, format):
            return seconds
    raise AssertionError(f"no {format} audio came")


def in_process(tts: Mizuoto, text: str, model: str) -> float:
    start = time.perf_counter()
    times = [time.perf_counter() - start for chunk in tts.stream(text, model=model, seed=1) if len(chunk.samples)]
    return times[0]


def first_audio(tts: Mizuoto, address: str, model: str, rounds: int) -> bool:
    text = SENTENCES[0]
    contenders: dict[str, Callable[[], float]] = {"library": partial(in_process, tts, text, model)}
    contenders |= {format: partial(over_http, address, text, format) for format in CONTAINERS}
    medians = interleaved(contenders, rounds)
    library, results = medians.pop("library"), []
    for format, seconds in medians.items():
        figure = f"{seconds * 1000:.1f} ms, library {library * 1000:.1f} ms: {seconds / library:.2f}x"
        results.append(report(f"first audio, {format}", figure, f"<= {MOST_RATIO}x", seconds <= MOST_RATIO * library))
    return all(results)


def under_load(address: str) -> None:
    def ask_health() -> None:
        with closing(HTTPConnection(address)) as connection:
            connection.request("GET", "/health")
            assert connection.getresponse().status == 200

    waits, start = [], time.perf_counter()
    with ThreadPoolExecutor(CALLERS) as pool:
        replies = [pool.submit(arrivals, address, SENTENCES[index % len(SENTENCES)], "pcm") for index in range(CALLERS)]
        while not all(reply.done() for reply in replies):
            waits.append(timed(ask_health)() * 1000)
            time.sleep(0.05)
    seconds = time.perf_counter() - start
    spoken = sum(len(piece) for reply in replies for _, piece in reply.result()) / 48000
    print(f"{CALLERS} requests at once: {spoken:.0f} s of speech in {seconds:.1f} s")
    print(f"health meanwhile: median {statistics.median(waits):.1f} ms, longest {max(waits):.0f} ms")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench server", description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--no-load", action="store_true", help="measure first audio only")
    parser.add_argument("--home", type=Path, help="a folder that keeps the voice between runs")
    arguments = parser.parse_args(argv)
    print(f"{arguments.model} on {hardware()}")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, Mizuoto(arguments.home or scratch) as tts:
        tts.load(arguments.model)
        with serving(tts.home, arguments.model) as address:
            is_met = first_audio(tts, address, arguments.model, arguments.rounds)
            if not arguments.no_load:
                under_load(address)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
