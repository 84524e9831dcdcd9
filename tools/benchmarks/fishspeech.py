"""Fish Speech S2 at the published size: peak memory, and a frame's time beside the time to read its weights."""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from benchmarks.fishspeech_checkpoint import PUBLISHED_LAYERS, TESTS, write_checkpoint
from benchmarks.timing import hardware, interleaved, report, timed
from mizuoto.core.inference import LoadSpec, Reference, RequestContext, SynthesisTask, Voice, get_runtime
from mizuoto.nn import dac
from mizuoto_fishspeech.generation import FrameGenerator
from mizuoto_fishspeech.loaded import WINDOW, LoadedFishSpeech
from mizuoto_fishspeech.model import LanguageModel
from mizuoto_fishspeech.sampling import Sampler

MAX_RATIO = 2.0
MAX_GIGABYTES = 12.0
#: Far more than any processor's cache.
PROBE_BYTES = 2 << 30


def context() -> RequestContext:
    return RequestContext(1, make_generator=get_runtime("torch").generator)


def frame_bytes(model: LanguageModel) -> int:
    """The weights that one frame reads: the slow transformer once, and the fast one for each code but the first."""

    def size(*modules: torch.nn.Module) -> int:
        return sum(weight.numel() * weight.element_size() for module in modules for weight in module.parameters())

    return size(model.slow, model.slow_head) + (model.config.num_codebooks - 1) * size(model.fast, model.fast_head)


def peak_gigabytes() -> float | None:
    """The most that has been resident, mapped files included."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def speak(loaded: LoadedFishSpeech) -> None:
    """Clone a voice twice, so that every part of the model runs, and the second request finds the voice kept."""
    references = (Reference(TESTS / "goldens/ref_a.wav", "The ferry leaves the north pier at seven."),)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        cache = loaded.prepare_voice(Voice(references=references), Path(folder), {}, context())
        print(f"encoding a 7.6 s reference: {time.perf_counter() - start:.1f} s")
        for label in ("a new voice", "the same voice again"):
            voice = Voice(references=references, cache=cache)
            task = SynthesisTask(text="Good morning.", voice=voice, params={"max_new_tokens": 6})
            start = time.perf_counter()
            chunks = loaded.synthesize(task, context())
            samples = next(chunks).samples
            print(f"first audio, {label}: {time.perf_counter() - start:.1f} s", flush=True)
            if not (np.isfinite(samples).all() and samples.any()):
                raise RuntimeError("The model gave no usable samples.")


@torch.inference_mode()
def time_frames(loaded: LoadedFishSpeech, position: int, rounds: int) -> bool:
    model = loaded.model
    # The likeliest of 4,097 random scores is hardly ever the end of the turn.
    generator = FrameGenerator(model, Sampler.of(1.0, 0.9, 30, model.device), context())
    frames = generator.frames(torch.randint(256, (1 + model.config.num_codebooks, position)), 0)
    print(f"reading a prompt of {position} tokens, and the first frame: {timed(lambda: next(frames))():.1f} s")
    probe = torch.ones(PROBE_BYTES // 4)
    state: dac.State = {}
    window = torch.randint(256, (model.config.num_codebooks, WINDOW))
    seconds = interleaved(
        {
            "float sum": timed(probe.sum),
            "frame": timed(lambda: next(frames)),
            "integer sum": timed(probe.view(torch.int64).sum),
            "codec": timed(lambda: loaded.codec.decode(window, state)),
        },
        rounds,
    )
    codec = loaded.codec.config
    print(f"codec: {seconds['codec'] * codec.sample_rate / (WINDOW * codec.frame_samples):.2f} s an audio second")
    bandwidth = PROBE_BYTES / min(seconds["float sum"], seconds["integer sum"])
    floor = frame_bytes(model) / bandwidth
    print(f"a frame reads {frame_bytes(model) / 1e9:.1f} GB, and memory gives {bandwidth / 1e9:.1f} GB/s")
    ratio = seconds["frame"] / floor
    figure = f"{seconds['frame']:.3f} s / {floor:.3f} s = {ratio:.2f}x"
    return report("a frame / reading its weights", figure, f"<= {MAX_RATIO:g}x", ratio <= MAX_RATIO)


def run(folder: Path, options: argparse.Namespace) -> int:
    if not (folder / "config.json").exists():
        # In a process of its own, so that its memory is not counted.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_checkpoint, folder, options.layers).result()
    print(f"{hardware()}, torch {torch.__version__} ({torch.backends.cpu.get_cpu_capability()}), {options.dtype}")
    start = time.perf_counter()
    spec = LoadSpec(model_id="fishspeech/random", model_dir=folder, variant="s2", dtype=options.dtype)
    loaded = LoadedFishSpeech(spec, context())
    print(f"loading {loaded.config.slow.n_layer} slow layers: {time.perf_counter() - start:.1f} s", flush=True)
    met = []
    if not options.frames_only:
        speak(loaded)
        if (peak := peak_gigabytes()) is not None:
            met.append(report("peak memory", f"{peak:.1f} GB", f"<= {MAX_GIGABYTES:g} GB", peak <= MAX_GIGABYTES))
    met.append(time_frames(loaded, options.position, options.rounds))
    return 0 if all(met) else 1


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench fishspeech", description=__doc__)
    parser.add_argument("--folder", type=Path, help="a model to use, or where to keep the random one (11 GB)")
    parser.add_argument("--layers", type=int, default=PUBLISHED_LAYERS, help="slow layers of a new random model")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--position", type=int, default=300, help="tokens before the timed frames")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--frames-only", action="store_true", help="leave out cloning and peak memory")
    options = parser.parse_args(argv)
    if options.folder is None:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            return run(Path(scratch), options)
    if not (options.folder / "config.json").exists() and any(options.folder.glob("*")):
        parser.error(f"{options.folder} holds files but no config.json. Name a model, or an empty folder.")
    return run(options.folder, options)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
