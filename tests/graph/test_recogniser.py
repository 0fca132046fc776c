import json

import numpy as np
import pytest

from lmforge.core.errors import UserError
from lmforge.pipeline.tables import read_recogniser

TOKENS = ("<blk>", "香", "▁A", '"', "7")
CLEAN = '<blk> 0\n香 1\n▁A 2\n" 3\n7 4\n'
VOCAB = {token: index for index, token in enumerate(TOKENS)}


def read(tmp_path, content):
    path = tmp_path / "tokens.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_recogniser(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\t").rstrip(),
        CLEAN.replace("\n", "  \n\n"),
        "".join(reversed(CLEAN.splitlines(keepends=True))),
        CLEAN + "#0 5\n#1 6\n",
        "\n".join(TOKENS),
        json.dumps(VOCAB),
        json.dumps(VOCAB, indent=2, ensure_ascii=False),
    ],
)
def test_a_token_list_is_the_same_however_it_was_saved(tmp_path, content):
    recogniser = read(tmp_path, content)
    assert (recogniser.tokens, recogniser.blank) == (TOKENS, 0)


def test_spaces_can_be_tokens(tmp_path):
    assert read(tmp_path, "<blk> 0\n  1\n\u3000 2\n").tokens == ("<blk>", " ", "\u3000")


def test_the_blank_may_be_in_any_column(tmp_path):
    recogniser = read(tmp_path, '{"a": 0, "|": 1, "[UNK]": 2, "[PAD]": 3}')
    assert recogniser.graph_tokens == ("[PAD]", "|", "[UNK]", "a")
    assert np.array([10, 11, 12, 13])[recogniser.columns].tolist() == [13, 11, 12, 10]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no tokens"),
        ("<blk> 0\na 1\nb 1\n", "line 3: b has the id 1"),
        ("<blk> 0\na 2\n", "no token has the id 1"),
        ("<blk> 0\na 1\nb\n", "line 3: expected a token and its id"),
        ('{"a": 0, "b": ', "not valid JSON"),
        ('{"yue": {"a": 0}}', "map each token to its id"),
        (CLEAN.replace("▁", "").encode("big5"), "UTF-8"),
    ],
)
def test_a_bad_token_list_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)
