"""The real sherpa-onnx, with a stub acoustic model that outputs fixed posteriors."""

import pytest
from sherpa_onnx.lib import _sherpa_onnx as core  # only Zipformer has a wrapper that takes a graph

from lmforge.api._export import export
from lmforge.core.han import is_han
from tests.export.files import token_file
from tests.export.stub_models import recognize_with_ctc
from tests.graph.cases import QUERIES, TO_SIMPLIFIED

CHARACTERS = sorted(filter(is_han, set("".join(QUERIES).translate(TO_SIMPLIFIED))))
TOKENS = ["<blank>", "<unk>", *CHARACTERS, "港天", "谢你", "银行几点"]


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
    tokens = token_file(folder, TOKENS)
    out = tmp_path / "out"
    export(folder, out, "sherpa-onnx", tokens=tokens)
    decoder = core.OfflineCtcFstDecoderConfig(str(out / "HLG.fst"))
    result = recognize_with_ctc(out / "tokens.txt", heard, ctc_fst_decoder_config=decoder)

    table = (out / "words.txt").read_text(encoding="utf-8").split()[::2]
    assert result.text == text
    assert [table[label] for label in result.words] == words.split()
