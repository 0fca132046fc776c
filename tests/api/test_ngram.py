"""The prune, mix, check and ppl commands, and other toolkits on what they write."""

import gzip
import json
import re
import shutil
import subprocess
import sys

import kenlm
import pytest

from lmforge.api import _ngram
from lmforge.api._perplexity import ppl
from lmforge.api._text.translate import learn_rules
from lmforge.api._train import train
from lmforge.core.errors import UserError
from lmforge.workflows import perplexity
from tests.ngram import plain_models as plain


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Texts, a trigram and a bigram model of different words, and what lmforge makes of them."""
    folder = tmp_path_factory.mktemp("models")
    first, second = plain.random_lines(1, "香港天氣好", 200), plain.random_lines(2, "天氣熱凍", 200)
    texts = {"a": first[40:], "b": second[40:], "dev": [*first[:30], *second[:10], "香 x 熱"]}
    for name, lines in texts.items():
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    train([folder / "a.txt"], folder / "a.arpa", order=3)
    train([folder / "b.txt"], folder / "b.arpa", order=2)
    train([folder / "a.txt"], folder / "sized.arpa", order=4, size=50)
    _ngram.mix([folder / "a.arpa", folder / "b.arpa"], folder / "mixed.arpa", [3, 1])
    _ngram.prune(folder / "mixed.arpa", folder / "pruned.arpa", 40)
    _ngram.prune(folder / "mixed.arpa", folder / "unigrams.arpa", 10)
    _ngram.prune(folder / "a.arpa", folder / "plain.arpa", 40, refit=False)
    return folder


WRITTEN = ["a.arpa", "sized.arpa", "mixed.arpa", "pruned.arpa", "unigrams.arpa", "plain.arpa"]


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, **options
    ).stdout


@pytest.mark.parametrize("name", WRITTEN)
def test_every_model_is_valid_and_scores_alike_in_kenlm(folder, name):
    assert _ngram.check(folder / name).problems == []
    theirs = kenlm.Model(str(folder / name))
    total = sum(map(theirs.score, (folder / "dev.txt").read_text(encoding="utf-8").splitlines()))
    tally = ppl([folder / name], [folder / "dev.txt"])[0].tally
    assert tally.logprob + tally.oov_logprob == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("name", WRITTEN)
def test_opengrm_finds_every_model_well_formed_and_normalised(folder, name, peer):
    fst = run(peer("ngramread"), "--ARPA", folder / name)
    facts = run(peer("ngraminfo"), input=fst).decode()
    assert re.search(r"well-formed +y", facts)
    assert re.search(r"normalized +y", facts)


def test_kaldilm_compiles_every_model(folder):
    # It aborts the process on a bad file, so it gets its own.
    script = "import sys, kaldilm\nfor f in sys.argv[1:]: kaldilm.arpa2fst(f, f + '.fst')"
    run(sys.executable, "-c", script, *WRITTEN, cwd=folder)
    assert all((folder / f"{name}.fst").stat().st_size > 100 for name in WRITTEN)


def test_opengrms_model_is_faulted_for_lacking_unk_and_is_valid_once_pruned(folder, peer, tmp_path):
    symbols = tmp_path / "symbols"
    run(peer("ngramsymbols"), folder / "a.txt", symbols)
    compiler = peer("ngramcount").with_name("farcompilestrings")
    data = run(compiler, f"--symbols={symbols}", "--keep_symbols", folder / "a.txt")
    for step in (["ngramcount", "--order=3"], ["ngrammake"], ["ngramprint", "--ARPA"]):
        data = run(peer(step[0]), *step[1:], input=data)
    (tmp_path / "theirs.arpa").write_bytes(data)
    assert _ngram.check(tmp_path / "theirs.arpa").problems == ["there is no 1-gram <unk>"]
    _ngram.prune(tmp_path / "theirs.arpa", tmp_path / "ours.arpa", 30)
    assert _ngram.check(tmp_path / "ours.arpa").problems == []


def test_figures_match_kenlms_query_for_arpa_gzip_and_binary(folder, peer, tmp_path):
    (tmp_path / "a.arpa.gz").write_bytes(gzip.compress((folder / "a.arpa").read_bytes()))
    run(peer("build_binary"), folder / "a.arpa", tmp_path / "a.bin")
    dev = folder / "dev.txt"
    summary = run(peer("query"), "-v", "summary", folder / "a.arpa", input=dev.read_bytes())
    wanted = [float(line.split()[-1]) for line in summary.decode().splitlines()[:4]]
    results = ppl([folder / "a.arpa", tmp_path / "a.arpa.gz", tmp_path / "a.bin"], [dev])
    for tally in (result.tally for result in results):
        found = (
            tally.perplexity_with_oovs,
            tally.perplexity,
            tally.oovs,
            tally.words + tally.sentences,
        )
        assert found == pytest.approx(wanted, rel=1e-5)
        assert tally.hits == results[0].tally.hits
    (tmp_path / "cut.bin").write_bytes((tmp_path / "a.bin").read_bytes()[:200])
    with pytest.raises(UserError, match="make this again with build_binary"):
        ppl([tmp_path / "cut.bin"], [dev])


def test_the_table_has_oov_rates_and_figures_on_what_the_models_share(folder, lmforge):
    done = lmforge("ppl", "a.arpa", "b.arpa", "--test", "dev.txt", "--test", "a.txt", cwd=folder)
    header, *rows = (re.split(r"  +", line) for line in done.stdout.splitlines())
    table = {(row[0], row[1]): dict(zip(header, row, strict=True)) for row in rows}
    assert len(table) == 4
    assert table["a.arpa", "a.txt"]["OOV %"] == "0.00"
    lacking = table["b.arpa", "a.txt"]
    assert float(lacking["OOV %"]) > 10
    assert lacking["shared"] == lacking["perplexity"] != table["a.arpa", "a.txt"]["shared"]


def test_a_text_in_many_chunks_scores_as_it_does_in_one(folder, monkeypatch):
    def score():
        models = [folder / "a.arpa", folder / "b.arpa", folder / "mixed.arpa"]
        return ppl(models, [folder / "dev.txt", folder / "b.txt"], per_token=True)

    def list_logprobs(result):
        return [logprob for chunk in result.tokens for logprob in chunk.logprobs]

    wanted = score()
    monkeypatch.setattr(perplexity, "_CHUNK_BYTES", 100)
    for found, whole in zip(score(), wanted, strict=True):
        assert len(found.tokens) > len(whole.tokens) == 1
        assert list_logprobs(found) == list_logprobs(whole)
        for name, value in whole.as_dict().items():
            assert found.as_dict()[name] == pytest.approx(value), name


def test_the_totals_are_the_same_whether_or_not_each_tokens_score_is_kept(folder):
    given = [folder / "b.arpa", folder / "a.arpa"], [folder / "dev.txt", folder / "a.txt"]
    totals = [result.as_dict() for result in ppl(*given)]
    assert any(each["oovs"] for each in totals)
    assert totals == [result.as_dict() for result in ppl(*given, per_token=True)]


def test_each_tokens_score_is_listed_on_request(folder, lmforge):
    done = lmforge("ppl", "a.arpa", "--test", "-", "--per-token", stdin="香 x\n", cwd=folder)
    rows = [line.split("\t")[3:] for line in done.stdout.splitlines()[1:]]
    wanted = zip(
        ["香", "x", "</s>"], kenlm.Model(str(folder / "a.arpa")).full_scores("香 x"), strict=True
    )
    for row, (token, (logprob, order, oov)) in zip(rows, wanted, strict=True):
        assert [row[0], float(row[1]), *row[2:]] == [
            token,
            pytest.approx(logprob),
            str(order),
            str(oov),
        ]


def test_mix_reports_fitted_weights_and_both_perplexities(folder, lmforge, tmp_path):
    output = tmp_path / "m.arpa.gz"
    done = lmforge(
        "mix", "a.arpa", "b.arpa", "--dev", "dev.txt", "-o", output, "--json", cwd=folder
    )
    report = json.loads(done.stdout)
    assert 0.5 < report["weights"][0] < 0.9
    assert f"{report['exact_perplexity']:.2f} for the exact mixture" in done.stderr
    merged = ppl([output], [folder / "dev.txt"])[0].tally.perplexity
    assert report["merged_perplexity"] == pytest.approx(merged, rel=1e-5)


def test_prune_writes_the_size_asked_for_and_check_exits_by_its_verdict(folder, lmforge, tmp_path):
    output = tmp_path / "p.arpa"
    lmforge("prune", folder / "a.arpa", "--size", 30, "--text", folder / "a.txt", "-o", output)
    assert "is valid: 30 n-grams" in lmforge("check", output).stdout
    output.write_bytes(output.read_bytes().replace(b"<unk>", b"other"))
    assert "there is no 1-gram <unk>" in lmforge("check", output, fails=True).stdout


def test_prune_refits_unless_told_not_to_and_that_gives_the_better_model(folder, lmforge, tmp_path):
    for flags in ([], ["--refit"], ["--no-refit"]):
        output = tmp_path / ("".join(flags).strip("-") or "default")
        lmforge("prune", folder / "a.arpa", "--size", 40, *flags, "-o", output)
    assert (tmp_path / "default").read_bytes() == (tmp_path / "refit").read_bytes()
    assert (tmp_path / "no-refit").read_bytes() == (folder / "plain.arpa").read_bytes()
    default, stolcke = ppl([tmp_path / "default", tmp_path / "no-refit"], [folder / "a.txt"])
    assert default.tally.perplexity < stolcke.tally.perplexity


@pytest.mark.parametrize(
    "write",
    [
        lambda folder, out: train([folder / "a.txt"], out),
        lambda folder, out: _ngram.prune(folder / "a.arpa", out, 40),
        lambda folder, out: _ngram.mix([folder / "a.arpa", folder / "b.arpa"], out, [1, 1]),
    ],
)
def test_a_model_replaces_a_model_and_nothing_else(folder, tmp_path, write):
    (tmp_path / "precious.tsv").write_text("query\tcount\n")
    with pytest.raises(UserError, match="is not an ARPA model"):
        write(folder, tmp_path / "precious.tsv")
    assert (tmp_path / "precious.tsv").read_text() == "query\tcount\n"
    earlier = (folder / "plain.arpa").read_bytes()
    (tmp_path / "lm.arpa").write_bytes(earlier)
    write(folder, tmp_path / "lm.arpa")
    assert (tmp_path / "lm.arpa").read_bytes() != earlier


def test_rules_do_not_replace_a_model(folder, tmp_path):
    (tmp_path / "pairs.tsv").write_text("他們\t佢哋\n" * 9, encoding="utf-8")
    model = shutil.copy(folder / "a.arpa", tmp_path)
    with pytest.raises(UserError, match="is not a rule file"):
        learn_rules([tmp_path / "pairs.tsv"], model)
    assert (tmp_path / "a.arpa").read_bytes() == (folder / "a.arpa").read_bytes()


def test_unlike_models_are_mixed_only_by_force(folder, tmp_path):
    simplified = tmp_path / "s.arpa"
    simplified.write_text((folder / "a.arpa").read_text("utf-8").replace("氣", "气"), "utf-8")
    with pytest.raises(UserError, match=r"differ in script.*`force=True`"):
        _ngram.mix([folder / "a.arpa", simplified], tmp_path / "m.arpa", [1, 1])
    mixed = _ngram.mix([folder / "a.arpa", simplified], tmp_path / "m.arpa", [1, 1], force=True)
    assert mixed.weights == [0.5, 0.5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a, out: _ngram.prune(a, out, 3), "smallest possible size is 8"),
        (lambda a, out: _ngram.prune(a, out), "either `size` or `threshold`"),
        (lambda a, out: _ngram.prune(a, out, threshold=float("nan")), "such as 1e-8"),
        (lambda a, out: _ngram.prune(a, out, threshold=0, refit=True), "`refit=True` needs"),
        (lambda a, out: _ngram.prune(a.with_suffix(".txt"), out, 20), "not an ARPA model"),
        (lambda a, out: _ngram.prune(out, out, 20), "also an input"),
        (lambda a, out: _ngram.mix([a], out, [1]), "two or more"),
        (lambda a, out: _ngram.mix([a, a], out), "give `dev`"),
        (lambda a, out: _ngram.mix([a, a], out, [1]), "2 models but 1 weights"),
        (lambda a, out: _ngram.mix([a, a], out, [2, -1]), "above zero"),
        (lambda a, out: _ngram.mix([a, a], out, dev=[a]), "ARPA model, not text"),
        (lambda a, out: ppl([a], [out]), "no text in it"),
    ],
)
def test_a_mistake_is_explained_and_leaves_the_output_as_it_was(folder, tmp_path, call, message):
    (output := tmp_path / "out.txt").write_text("\n")
    with pytest.raises(UserError, match=message):
        call(folder / "a.arpa", output)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.txt", "\n")]
