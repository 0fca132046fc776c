"""The real sherpa-onnx, with a stub acoustic model that outputs fixed posteriors."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from sherpa_onnx.lib import _sherpa_onnx as core  # only Zipformer has a wrapper that takes a graph

from lmforge.api._export import export
from lmforge.core.han import is_han
from tests.graph.cases import QUERIES, TO_SIMPLIFIED

CHARACTERS = sorted(filter(is_han, set("".join(QUERIES).translate(TO_SIMPLIFIED))))
TOKENS = ["<blank>", "<unk>", *CHARACTERS, "港天", "谢你", "银行几点"]


def save_stub_model(path, frames):
    """Save a WeNet CTC model whose output, whatever it hears, has these probabilities."""
    probabilities = np.full((1, len(frames), len(TOKENS)), 1e-8, np.float32)
    for frame, row in enumerate(frames):
        for token, probability in row.items():
            probabilities[0, frame, TOKENS.index(token)] = probability
    outputs = {"log_probs": np.log(probabilities), "lengths": np.array([len(frames)], np.int64)}
    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))
            for name, value in outputs.items()
        ],
        "stub",
        [
            helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", "T", 80]),
            helper.make_tensor_value_info("x_lens", onnx.TensorProto.INT64, ["N"]),
        ],
        [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
            for name, value in outputs.items()
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    metadata = {"model_type": "wenet_ctc", "vocab_size": len(TOKENS), "subsampling_factor": 4}
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)


@pytest.mark.parametrize(
    ("heard", "text", "words"),
    [
        ([{"的": 1}, {"事": 0.55, "士": 0.45}], "的士", "的 士"),
        ([{"香": 1}, {"港天": 1}, {"气": 1}], "香港天气", "香 <words:港+天> 氣"),
        ([{"谢": 1}, {"谢你": 1}], "谢谢你", "謝 <words:謝+你>"),
        ([{"银行几点": 1}], "银行几点", "<words:銀+行+幾+點>"),
    ],
)
def test_sherpa_onnx_decodes_with_the_exported_graph(folder, tmp_path, heard, text, words):
    tokens = tmp_path / "tokens.txt"
    tokens.write_text("".join(f"{t} {i}\n" for i, t in enumerate(TOKENS)), encoding="utf-8")
    out = tmp_path / "out"
    export(folder, out, "sherpa-onnx", tokens=tokens)
    save_stub_model(tmp_path / "model.onnx", [f for row in heard for f in (row, {"<blank>": 1})])

    config = core.OfflineRecognizerConfig(
        model_config=core.OfflineModelConfig(
            wenet_ctc=core.OfflineWenetCtcModelConfig(str(tmp_path / "model.onnx")),
            tokens=str(out / "tokens.txt"),
            num_threads=1,
        ),
        ctc_fst_decoder_config=core.OfflineCtcFstDecoderConfig(str(out / "HLG.fst")),
    )
    recognizer = core.OfflineRecognizer(config)
    stream = recognizer.create_stream()
    stream.accept_waveform(16000, np.zeros(16000, np.float32))
    recognizer.decode_stream(stream)

    table = (out / "words.txt").read_text(encoding="utf-8").split()[::2]
    assert stream.result.text == text
    assert [table[label] for label in stream.result.words] == words.split()
