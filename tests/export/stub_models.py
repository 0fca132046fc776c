"""The real sherpa-onnx, with stub acoustic models that output fixed probabilities.

A frame is a dict of the probabilities of some tokens. A blank frame follows each.
"""

import numpy as np
import onnx
import sherpa_onnx
from onnx import numpy_helper, parser
from sherpa_onnx.lib import _sherpa_onnx as core

from tests.export.files import symbols


def save_model(path, signature, body, metadata=(), **constants):
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 13]> stub {signature} {{ {body} }}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.helper.set_model_props(model, {key: str(value) for key, value in dict(metadata).items()})
    onnx.save(model, path)
    return str(path)


def save_encoder(path, tokens, frames, metadata):
    probabilities = np.full((1, 2 * len(frames), len(tokens)), 1e-8, np.float32)
    probabilities[0, 1::2, 0] = 1
    for index, frame in enumerate(frames):
        for token, probability in frame.items():
            probabilities[0, 2 * index, tokens.index(token)] = probability
    return save_model(
        path,
        f"(float[N, T, 80] x, int64[N] x_lens) => (float[1, U, {len(tokens)}] y, int64[1] y_lens)",
        "y = Identity(log_probs) y_lens = Identity(lengths)",
        metadata,
        log_probs=np.log(probabilities),
        lengths=np.array([2 * len(frames)], np.int64),
    )


def decode_silence(recognizer):
    stream = recognizer.create_stream()
    stream.accept_waveform(16000, np.zeros(16000, np.float32))
    recognizer.decode_stream(stream)
    return stream.result


def recognize_with_ctc(token_file, frames, **config):
    """Return the result of a WeNet CTC model, with more fields of OfflineRecognizerConfig."""
    tokens = symbols(token_file)
    metadata = {"model_type": "wenet_ctc", "vocab_size": len(tokens), "subsampling_factor": 4}
    model = save_encoder(token_file.with_name("ctc.onnx"), tokens, frames, metadata)
    model_config = core.OfflineModelConfig(
        wenet_ctc=core.OfflineWenetCtcModelConfig(model), tokens=str(token_file), num_threads=1
    )
    config = core.OfflineRecognizerConfig(model_config=model_config, **config)
    return decode_silence(core.OfflineRecognizer(config))


def recognize_with_transducer(token_file, frames, **options):
    """Return the result of a transducer whose decoder adds nothing to its encoder's output."""
    tokens = symbols(token_file)
    vectors = f"float[N, {len(tokens)}]"
    encoder = save_encoder(token_file.with_name("encoder.onnx"), tokens, frames, {})
    decoder = save_model(
        token_file.with_name("decoder.onnx"),
        f"(int64[N, 2] y) => ({vectors} decoder_out)",
        "history = Cast<to = 1>(y) decoder_out = MatMul(history, zeros)",
        {"vocab_size": len(tokens), "context_size": 2},
        zeros=np.zeros((2, len(tokens)), np.float32),
    )
    joiner = save_model(
        token_file.with_name("joiner.onnx"),
        f"({vectors} encoder_out, {vectors} decoder_out) => ({vectors} logit)",
        "logit = Add(encoder_out, decoder_out)",
    )
    recognizer = sherpa_onnx.OfflineRecognizer.from_transducer(
        encoder, decoder, joiner, str(token_file), decoding_method="modified_beam_search", **options
    )
    return decode_silence(recognizer)
