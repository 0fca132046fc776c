"""Loading Hugging Face models. The models are tiny and made here, and no test uses the network."""

import json
import os
import socket
from unittest.mock import Mock

import numpy as np
import pytest

from lmforge.core.errors import UserError

torch = pytest.importorskip("torch", reason="needs the extra `audio`")
transformers = pytest.importorskip("transformers", reason="needs the extra `audio`")

TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "|", "香", "港"]


def tiny_config(**settings):
    return transformers.Wav2Vec2Config(
        vocab_size=len(TOKENS),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        conv_dim=[4] * 7,
        **settings,
    )


@pytest.mark.parametrize(
    ("settings", "blank"),
    [
        ({"pad_token_id": 1}, 1),
        ({"pad_token_id": 1, "blank_token_id": 0}, 0),
        ({"pad_token_id": 0, "blank_token_id": 2}, 2),
        ({"pad_token_id": 1, "blank_token_id": None}, 1),
    ],
)
def test_the_blank_is_the_one_that_the_model_names(tmp_path, settings, blank):
    from lmforge.acoustic.model import load_acoustic

    network = transformers.Wav2Vec2ForCTC(tiny_config(**settings))
    network.lm_head.bias.data[blank] = 50  # so it hears nothing in any sound
    network.save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    (tmp_path / "vocab.json").write_text(json.dumps({t: i for i, t in enumerate(TOKENS)}))
    transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json")).save_pretrained(tmp_path)

    model = load_acoustic(str(tmp_path))
    posteriors, _ = model.compute_frames(np.random.default_rng(0).standard_normal(8000, np.float32))
    assert set(posteriors.argmax(axis=1)) == {model.tokens.blank} == {blank}


@pytest.mark.parametrize("setting", [None, "0"])
def test_a_hub_model_without_safetensors_is_refused_and_never_sent_for_conversion(
    monkeypatch, setting
):
    from transformers import modeling_utils

    from lmforge.acoustic.hub import load_network

    def find_on_mock_hub(_, name, **options):
        return name if name == "pytorch_model.bin" else None

    convert = Mock(return_value=(None, "main", False))
    monkeypatch.setattr(modeling_utils, "auto_conversion", convert)
    monkeypatch.setattr(modeling_utils, "cached_file", find_on_mock_hub)
    monkeypatch.setattr(modeling_utils, "is_offline_mode", lambda: False)
    monkeypatch.setattr(socket, "getaddrinfo", Mock(side_effect=AssertionError("no network")))
    monkeypatch.setattr(socket.socket, "connect", Mock(side_effect=AssertionError("no network")))
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    if setting:
        monkeypatch.setenv("DISABLE_SAFETENSORS_CONVERSION", setting)

    kind = transformers.Wav2Vec2ForCTC
    options = {"config": tiny_config(), "local_files_only": True}
    with pytest.raises(UserError, match="with weights in safetensors"):
        load_network(kind, "mock/model", **options)
    assert convert.call_count == 0
    assert os.environ.get("DISABLE_SAFETENSORS_CONVERSION") == setting

    # The mock does see the request that transformers makes by default.
    with pytest.raises(OSError, match="safetensors"):
        kind.from_pretrained("mock/model", use_safetensors=True, **options)
    assert convert.call_count == 1


@pytest.mark.parametrize(
    ("capabilities", "wanted"),
    [({"avx512_bf16": True}, "bfloat16"), ({"avx512_bf16": False}, "float32"), (None, "float32")],
)
def test_bfloat16_is_used_only_where_pytorch_reports_it(monkeypatch, capabilities, wanted):
    from lmforge.acoustic.hub import choose_dtype

    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    if capabilities:
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    assert choose_dtype.__wrapped__() == getattr(torch, wanted)
