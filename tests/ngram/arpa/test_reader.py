import codecs
import random
import re

import numpy as np
import pytest

from lmforge.core.errors import UserError
from lmforge.ngram.arpa import reader
from lmforge.ngram.score import score
from tests.ngram import plain_models as plain

WORDS = ["a", "香", "\\end\\", "-1.5", "interchangeable", "interchangeably", "x\u3000y", "𨋢"]
MODEL = plain.random_plain(1, 3, WORDS)
TIDY = plain.arpa_text(MODEL)

SMALL = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-1\t<unk>
-99\t<s>\t-0.2
-0.5\t</s>
-0.25\ta\t-0.1

\\2-grams:
-0.3\t<s> a
-0.4\ta </s>

\\end\\
"""

UNTIDY = {
    "padded counts": lambda text: re.sub(r"ngram (\d)=", r"ngram  \1 =     ", text),
    "an empty top order": lambda text: text.replace("\n\n\\1", "\nngram 4=0\n\n\\1").replace(
        "\n\\end\\\n", "\n\\4-grams:\n\n\\end\\\n"
    ),
    "an empty order with no section": lambda text: text.replace("\n\n\\1", "\nngram 4=0\n\n\\1"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "spaces for tabs": lambda text: text.replace("\t", "  "),
    "tabs for spaces": lambda text: text.replace(" ", "\t"),
    "text before the data": lambda text: "Made by a toolkit.\nIts \\data\\ follows\n\n" + text,
    "text after the end": lambda text: text + "the end\n",
    "indented and padded lines": lambda text: text.replace("\n", " \n\t"),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "more blank lines": lambda text: text.replace("\n", "\n\n"),
    "no final newline": str.rstrip,
    "a byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "<UNK>": lambda text: text.replace("<unk>", "<UNK>"),
    "exponents": lambda text: re.sub(r"-?\d+\.\d{8}", lambda n: f"{float(n[0]):+.9E}", text),
    "-inf": lambda text: text.replace("-99.00000000", "-Infinity"),
}


@pytest.mark.parametrize("order", [1, 2, 3, 5, 8])
def test_reads_rows_in_any_order(order):
    model = plain.random_plain(order, order, WORDS)
    plain.assert_same(plain.as_plain(plain.as_arrays(model)), model)


@pytest.mark.parametrize("habit", UNTIDY)
@pytest.mark.parametrize("block", [256, reader.BLOCK])
def test_an_untidy_file_gives_the_tidy_model(habit, block, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", block)
    model = plain.parsed(UNTIDY[habit](TIDY))
    assert model.order == 3
    plain.assert_same(plain.as_plain(model), MODEL)


@pytest.mark.parametrize("number", ["-0", "-.5", "-5.", "-1e-7", "-0." + "1234567890" * 4, "-12e0"])
def test_numbers_are_read_as_python_reads_them(number):
    model = plain.parsed(SMALL.replace("-0.3", number))
    assert model.levels[1].logprobs[0] == np.float32(number)


@pytest.mark.parametrize("seed", range(5))
def test_missing_histories_and_suffixes_are_added_without_changing_a_score(seed):
    rng = random.Random(seed)
    whole = plain.random_plain(seed, 5)
    gappy = {g: row for g, row in whole.items() if len(g) in (1, 5) or rng.random() < 0.5}
    gappy = {ngram: (p, min(backoff, 1)) for ngram, (p, backoff) in gappy.items()}
    model, lines = plain.as_arrays(gappy), plain.random_lines(seed)
    closed = plain.as_plain(model)
    assert len(closed) > len(gappy)
    assert all(len(g) == 1 or (g[1:] in closed and g[:-1] in closed) for g in closed)
    text = plain.sentences(lines)
    wanted = [sum(plain.token_logprobs(gappy, line)) for line in lines]
    assert score(model, text).totals(text) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("block", [64, reader.BLOCK])
def test_a_file_cut_anywhere_is_refused_with_its_last_line(block, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", block)
    for length in range(len("\\data\\\n"), len(SMALL) - 1):
        with pytest.raises(UserError, match="cut short") as error:
            plain.parsed(SMALL[:length])
        assert f"m.arpa, line {len(SMALL[:length].splitlines())}:" in str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a </s>", "b </s>", "line 13: 'b' is not among the 1-grams"),
        ("-0.4", "-0,4", "line 13: .* found '-0,4' for a number"),
        ("-0.4", "nan", "line 13: .* found 'nan'"),
        ("-0.4", "-4e", "line 13: .* found '-4e'"),
        ("-0.1", "1e30", "line 9: .* found '1e30'"),
        ("-0.4", "0.4", "line 13: the log-probability is above 0"),
        ("<s> a", "<s>", "line 12: expected a log-probability, 2 word"),
        ("<s> a", "<s> a\t0\t0", "line 12: expected a log-probability, 2 word"),
        ("2=2", "2=3", "line 15: the header promises 3 2-grams, but 2 end here"),
        ("ngram 2", "ngram 3", "line 3: expected `ngram 2=COUNT`"),
        ("2=2", "2=3000000000", "line 3: the limits are"),
        ("\\2-grams:", "\\3-grams:", r"line 11: the header calls for \\2-grams:"),
        ("a </s>", "<s> a", "'<s> a' is listed twice"),
        ("<unk>", "a", "'a' is listed twice"),
        ("\\data\\", "data", "not an ARPA model"),
        ("\\data\\", "mmap lm http://kheafield.com/code", "KenLM binary"),
        pytest.param("-0.4", "x" * 5_000_000, "a line is over 2 MB", id="long line"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    with pytest.raises(UserError, match=message):
        plain.parsed(SMALL.replace(old, new))


def test_another_encoding_is_refused_with_its_line():
    with pytest.raises(UserError, match="line 9: this is not UTF-8"):
        plain.parsed(SMALL.replace("\ta", "\t香").encode("gb18030"))


@pytest.mark.parametrize("mark", ["iARPA", "qARPA 2 256 256"])
def test_irstlms_own_formats_are_refused(mark):
    with pytest.raises(UserError, match="compile-lm --text=yes"):
        plain.parsed(f"{mark}\n\n{SMALL}")


def test_a_model_without_sentence_ends_is_refused():
    with pytest.raises(UserError, match="no 1-gram </s>"):
        plain.parsed(SMALL.replace("</s>", "b"))
