import gzip
import random
import re
import subprocess
import sys

import kenlm
import pytest

from lmforge.api._ngram import check
from lmforge.api._train import train
from lmforge.core.errors import UserError
from lmforge.core.read_options import ReadOptions
from lmforge.ngram.estimation.config import SMOOTHINGS
from tests.ngram.plain_models import as_plain, parsed
from tests.ngram.plain_training import random_corpus

pytestmark = pytest.mark.filterwarnings("ignore::lmforge.ngram.estimation.estimate.FallbackWarning")

LOG = random_corpus(0, "repeated", lines=300)
LINES = [line for line, _ in LOG]
COUNTED = ReadOptions(column=1, count_column=2)
AWKWARD = {
    "three lines": (["a b", "b c", "a b c"], 4),
    "one word per line": ([f"w{n}" for n in range(30)], 5),
    "order 1": (LINES, 1),
    "one line": ([" ".join(LINES)], 4),
    "200 queries 50 times": (LINES[:200] * 50, 4),
}


@pytest.fixture
def write(tmp_path):
    def write(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def output(tmp_path):
    return tmp_path / "model.arpa"


@pytest.fixture(scope="module")
def awkward_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    for name, (lines, order) in AWKWARD.items():
        (text := folder / "text.txt").write_text("\n".join(lines))
        for smoothing in SMOOTHINGS:
            train([text], folder / f"{name} {smoothing}.arpa", order=order, smoothing=smoothing)
    train([text], folder / "cut off.arpa", cutoffs=(1, 100, 150, 10**6))
    return sorted(folder.glob("*.arpa"))


def test_awkward_text_gives_valid_models_that_kenlm_scores(awkward_models):
    for path in awkward_models:
        assert check(path).problems == [], path.name
        assert -30 < kenlm.Model(str(path)).score("a w1 unheard") < 0, path.name


def test_opengrm_finds_those_models_normalised(awkward_models, peer):
    for path in awkward_models:
        fst = subprocess.check_output([peer("ngramread"), "--ARPA", path])
        facts = subprocess.check_output([peer("ngraminfo")], input=fst).decode()
        assert re.search(r"well-formed +y\s+normalized +y", facts), path.name


def test_kaldilm_compiles_those_models(awkward_models):
    script = "import sys, kaldilm\nfor f in sys.argv[1:]: kaldilm.arpa2fst(f, f + '.fst')"
    subprocess.run([sys.executable, "-c", script, *awkward_models], check=True, capture_output=True)
    assert all(path.with_suffix(".arpa.fst").stat().st_size for path in awkward_models)


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_counts_and_shuffled_repeated_lines_give_the_same_file(smoothing, write, output):
    train(
        [write("log.tsv", (f"{q}\t{n}" for q, n in LOG))],
        output,
        smoothing=smoothing,
        options=COUNTED,
    )
    counted = output.read_bytes()
    lines = [line for line, count in LOG for _ in range(count)]
    random.Random(0).shuffle(lines)
    halves = [write("a.txt", lines[:500]), write("b.txt", ["", *lines[500:], " "])]
    done = train(halves, output, smoothing=smoothing)
    assert output.read_bytes() == counted
    assert (done.sentences, done.tokens) == (len(lines), len(" ".join(lines).split()))
    assert done.drops == {"blank": 2}


@pytest.mark.parametrize("limit", ["vocabulary_size", "words", "cutoffs"])
def test_words_outside_the_vocabulary_train_unk_and_are_reported(limit, write, output):
    listed = write("words.txt", ["<eps> 0", "a 1", "", "b\t2", "#0 3", "<s> 4"])
    value = {"vocabulary_size": 2, "words": listed, "cutoffs": (2,)}[limit]
    done = train([write("t.txt", ["a b c", "a b d", "a a"])], output, order=2, **{limit: value})
    model = as_plain(parsed(output.read_bytes()))
    assert {g[0] for g in model} == {"<s>", "</s>", "<unk>", "a", "b"}
    assert model["b", "<unk>"][0] > model["<unk>",][0] > 0.1
    assert (done.words, done.oov_rate) == (2, 2 / 8)


def test_a_listed_word_that_the_text_lacks_has_a_probability(write, output):
    train([write("t.txt", ["a a"])], output, words=write("words.txt", ["a", "new"]))
    assert as_plain(parsed(output.read_bytes()))["new",][0] > 0.01


def test_dev_text_may_be_plain_or_a_table_beside_a_counted_log(write, output):
    log = write("log.tsv", (f"{line}\t{count}" for line, count in LOG))
    dev = [line for line, _ in random_corpus(1)]
    table = [f"{line}\t2" for line in dev]
    files = []
    for path in None, write("dev.txt", dev * 2), write("dev.tsv", table), write("table.txt", table):
        train([log], output, dev=path, options=COUNTED)
        files.append(output.read_bytes())
    assert files[0] != files[1] == files[2] == files[3]


def test_dev_text_that_a_textbook_method_cannot_use_is_mentioned(write, output):
    with pytest.warns(UserWarning, match="dev text is not used"):
        train([text := write("t.txt", LINES)], output, smoothing="katz", dev=text)


def test_a_size_is_met_by_a_valid_model(write, output):
    done = train([write("t.txt", LINES)], output, size=200)
    assert sum(done.ngrams) == sum(check(output).counts) == 200
    assert check(output).problems == []


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["\\data\\", "ngram 1=2"], {}, r"t\.txt: this is an ARPA model.*prune"),
        (["a b\t3", "c\t1"], {}, "count_column"),
        (["", "<s> </s>"], {}, r"t\.txt: there are no words"),
        (["a b c"], {"size": 5}, "smallest possible size is 6"),
        (["a b c"], {"vocabulary_size": 0}, "at least 1"),
        (["a b c"], {"cutoffs": (9,)}, "no word of the text is in the vocabulary"),
        (["a\t999999999999"] * 20, {"options": COUNTED}, "check the count column"),
    ],
)
def test_a_refusal_leaves_the_earlier_model(lines, options, message, write, output):
    earlier = "\\data\\\nngram 1=3\n"
    output.write_text(earlier)
    with pytest.raises(UserError, match=message):
        train([write("t.txt", lines)], output, **options)
    assert output.read_text() == earlier


@pytest.mark.parametrize("option", ["dev", "words"])
def test_an_empty_side_file_is_refused_and_none_is_overwritten(option, write, output):
    text = write("t.txt", LINES)
    with pytest.raises(UserError, match=r"side\.txt: there are no words"):
        train([text], output, **{option: write("side.txt", [""])})
    with pytest.raises(UserError, match="also an input"):
        train([text], side := write("side.txt", ["w1"]), **{option: side})


def test_the_command_reads_standard_input_and_reports(lmforge, tmp_path):
    flags = "--order", 3, "--cutoffs", "1-1-2", "--vocabulary-size", 2
    done = lmforge("train", *flags, "-o", tmp_path / "m.arpa.gz", stdin="a b c\na b\n\nb a a\n")
    assert "3 sentences, 8 tokens, 2 words, OOV rate 12.50%" in done.stderr
    assert "15 n-grams (5 + 9 + 1)" in done.stderr
    assert parsed(gzip.decompress((tmp_path / "m.arpa.gz").read_bytes())).size == 15


def test_the_command_explains_cutoffs(lmforge, output):
    assert "1-1-2-2" in lmforge("train", "--cutoffs", "two", "-o", output, fails=True).stderr
