import json

import numpy as np
import pytest

from lmforge.core.errors import UserError
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.graph.tokens.token_table import read_token_table

TOKENS = ("<blk>", "香", "▁A", '"', "7")
CLEAN = '<blk> 0\n香 1\n▁A 2\n" 3\n7 4\n'
VOCAB = {token: index for index, token in enumerate(TOKENS)}


def read(tmp_path, content, name="tokens.txt", locale=YUE_HK):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_token_table(path, locale)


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
        "".join(f"{token}\t{-index / 2 or 0}\n" for index, token in enumerate(TOKENS)),
        json.dumps(TOKENS),
        json.dumps(TOKENS, indent=4),
        json.dumps(VOCAB),
        json.dumps(VOCAB, indent=2, ensure_ascii=False),
    ],
)
def test_a_token_list_is_the_same_however_it_was_saved(tmp_path, content):
    token_table = read(tmp_path, content)
    assert (token_table.tokens, token_table.blank) == (TOKENS, 0)


def test_a_vocabulary_for_each_language_is_read_by_the_locale(tmp_path):
    content = json.dumps(
        {
            "eng": {"<pad>": 0, "a": 1},
            "cmn-script_simplified": {"<pad>": 0, "们": 1},
            "yue-script_traditional": {"<pad>": 0, "哋": 1},
        }
    )
    assert read(tmp_path, content).tokens == ("<pad>", "哋")
    assert read(tmp_path, content, locale=CMN_CN).tokens == ("<pad>", "们")


def test_added_tokens_complete_the_vocabulary_beside_them(tmp_path):
    (tmp_path / "added_tokens.json").write_text('{"[PAD]": 2, "</s>": 3, "|": 1}')
    token_table = read(tmp_path, '{"a": 0, "|": 1}', "vocab.json")
    assert (token_table.tokens, token_table.blank) == (("a", "|", "[PAD]", "</s>"), 2)
    assert read(tmp_path, CLEAN).tokens == TOKENS


def test_spaces_can_be_tokens(tmp_path):
    assert read(tmp_path, "<blk> 0\n  1\n\u3000 2\n").tokens == ("<blk>", " ", "\u3000")


def test_the_blank_may_be_in_any_column(tmp_path):
    token_table = read(tmp_path, '{"a": 0, "|": 1, "[UNK]": 2, "[PAD]": 3}')
    assert token_table.graph_tokens == ("[PAD]", "|", "[UNK]", "a")
    assert np.array([10, 11, 12, 13])[token_table.columns].tolist() == [13, 11, 12, 10]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no tokens"),
        ("<blk> 0\na 1\nb 1\n", "line 3: b has the id 1"),
        ("<blk> 0\na 2\n", "no token has the id 1"),
        ("<blk> 0\na 1\nb\n", "line 3: expected a token and its id"),
        ('{"a": 0, "b": ', "not valid JSON"),
        ('{"eng": {"a": 0}}', "none for yue"),
        ('{"a": 0, "b": "1"}', "map each token to its id"),
        ("IQ== 0\nIg== 1\nIw== 2\n= 3\n", "Whisper.*correct.*its prompt"),
        ('{"!": 0, "Ġt": 1, "Ġa": 2, "Ġth": 3}', "Whisper.*correct.*its prompt"),
        (CLEAN.replace("▁", "").encode("big5"), "UTF-8"),
    ],
)
def test_a_bad_token_list_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)
