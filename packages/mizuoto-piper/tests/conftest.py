"""Tiny voices, built as Piper's are, and the real default voice."""

import json
import shutil
from importlib.resources import files

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

from mizuoto.core.inference import LoadSpec, RequestContext, SynthesisTask, get_engine, get_runtime

WIDTH = 16


class TinyVits:
    """Random weights. No node has a name, and no tensor's name says what it is."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.weights = [], []

    def op(self, kind, *inputs, **settings):
        names = [name if isinstance(name, str) else self.constant(name) for name in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"t{len(self.nodes)}"], **settings))
        return self.nodes[-1].output[0]

    def constant(self, value):
        value = np.asarray(value)
        value = value.astype(np.float32 if value.dtype.kind == "f" else np.int64)
        self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def conv(self, x, width=1, dilation=1, outputs=WIDTH):
        weight = self.rng.normal(0, (WIDTH * width) ** -0.5, (outputs, WIDTH, width))
        bias = self.op("Identity", self.rng.normal(0, 0.1, outputs))
        pads = [(width - 1) * dilation // 2] * 2
        return self.op("Conv", x, weight, bias, pads=pads, dilations=[dilation], kernel_shape=[width])

    def prior(self):
        op = self.op
        noise_scale, length_scale, noise_w = (op("Gather", "scales", index) for index in range(3))
        text = op("Transpose", op("Gather", self.rng.normal(size=(256, WIDTH)), "input"), perm=[0, 2, 1])
        logs = op("Tanh", self.conv(text, 3, outputs=1))
        logs = op("Add", logs, op("Mul", op("RandomNormalLike", logs), noise_w))
        lengths = op("Ceil", op("Mul", op("Exp", logs), op("Mul", length_scale, 2.0)))
        ends = op("CumSum", op("Reshape", lengths, [-1, 1]), 0)
        frames = op("Range", 0.0, op("ReduceMax", ends, keepdims=0), 1.0)
        owners = op("ReduceSum", op("Cast", op("LessOrEqual", ends, frames), to=TensorProto.INT64), [0], keepdims=0)
        mean = op("Gather", text, owners, axis=2)
        mask = op("Cast", op("Less", op("Reshape", owners, [1, 1, -1]), "input_lengths"), to=TensorProto.FLOAT)
        return op("Add", mean, op("Mul", op("RandomNormalLike", mean), noise_scale)), mask

    def build(self, speakers, upsampling, oddity):
        op = self.op
        x, mask = self.prior()
        speaker = op("Unsqueeze", op("Gather", self.rng.normal(size=(speakers, WIDTH)), "sid"), [2]) if speakers else ""
        for _ in range(3):
            hidden = op("Add", self.conv(x, 5), self.conv(speaker)) if speakers else self.conv(x, 5)
            x = op("Mul", op("Sub", x, op("Tanh", hidden)), mask)
        if oddity == "global flow":
            x = op("Sub", x, op("ReduceMean", x, axes=[2]))
        x = op("Add", self.conv(x, 7), self.conv(speaker)) if speakers else self.conv(x, 7)
        for width, stride in upsampling:
            weight, bias = self.rng.normal(0, 0.15, (WIDTH, WIDTH, width)), self.rng.normal(0, 0.1, WIDTH)
            x = op("LeakyRelu", x, alpha=0.1)
            x = op("ConvTranspose", x, weight, bias, strides=[stride], pads=[(width - stride) // 2] * 2)
            blocks = [op("Add", self.conv(op("LeakyRelu", x, alpha=0.1), *shape), x) for shape in ((3, 1), (5, 6))]
            x = op("Div", op("Add", *blocks), op("Constant", value=numpy_helper.from_array(np.array(2, "f"))))
        if oddity == "global vocoder":
            x = op("Sub", x, op("ReduceMean", x, axes=[2]))
        output = op("Unsqueeze", op("Tanh", self.conv(op("LeakyRelu", x), 7, outputs=1)), [1])
        inputs = [
            helper.make_tensor_value_info("input", TensorProto.INT64, ["batch", "ids"]),
            helper.make_tensor_value_info("input_lengths", TensorProto.INT64, ["batch"]),
            helper.make_tensor_value_info("scales", TensorProto.FLOAT, [3]),
            *([helper.make_tensor_value_info("sid", TensorProto.INT64, ["batch"])] if speakers else []),
        ]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "tiny", inputs, outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)


@pytest.fixture
def make_voice(tmp_path):
    def make(name="tiny", *, speakers=0, upsampling=((8, 4), (4, 2)), oddity=None, seed=0, **config):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        onnx.save(TinyVits(seed).build(speakers, upsampling, oddity), folder / "tiny.onnx")
        settings = {
            "audio": {"sample_rate": 16000},
            "espeak": {"voice": "en-us"},
            "inference": {"noise_scale": 0.6, "length_scale": 1.1, "noise_w": 0.3},
            "num_symbols": 256,
            "num_speakers": max(speakers, 1),
            "speaker_id_map": {f"speaker{index}": index for index in range(speakers)},
            "phoneme_id_map": DEFAULT_PHONEME_ID_MAP,
        }
        (folder / "tiny.onnx.json").write_text(json.dumps(settings | config))
        return folder

    return make


@pytest.fixture
def load():
    opened = []

    def load_voice(folder, cache=None, threads=2):
        spec = LoadSpec(
            model_id="piper/x", model_dir=folder, variant="vits", options={"threads": threads}, cache_dir=cache
        )
        opened.append(get_engine("piper").load(spec, get_runtime("plain"), RequestContext()))
        return opened[-1]

    yield load_voice
    for loaded in opened:
        loaded.close()


@pytest.fixture
def say():
    def samples(loaded, text, seed=0, **task):
        chunks = loaded.synthesize(SynthesisTask(text=text, **task), RequestContext(seed))
        return np.concatenate([chunk.samples for chunk in chunks])

    return samples


@pytest.fixture
def stock():
    """What piper-tts gives with noise off."""
    from piper import PiperVoice, SynthesisConfig

    def samples(folder, text, *, normalize_audio=False, **settings):
        config = SynthesisConfig(noise_scale=0, noise_w_scale=0, normalize_audio=normalize_audio, **settings)
        chunks = PiperVoice.load(next(folder.glob("*.onnx"))).synthesize(text, config)
        return np.concatenate([chunk.audio_float_array for chunk in chunks])

    return samples


@pytest.fixture(scope="session")
def real_voice(tmp_path_factory):
    from huggingface_hub import hf_hub_download

    folder = tmp_path_factory.mktemp("ljspeech")
    pins = files("mizuoto.engines.piper") / "manifests/files/piper-en_US-ljspeech-medium.files.json"
    for file in json.loads(pins.read_text())["files"]:
        shutil.copy(hf_hub_download("rhasspy/piper-voices", file["path"]), folder)
    return folder
