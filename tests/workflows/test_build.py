import json
import shutil

import kenlm
import pytest

from lmforge.api import _build
from lmforge.api._decode import decode_syllables
from lmforge.api._ngram import check
from lmforge.builds.folder import BuildDir
from lmforge.core.errors import UserError
from lmforge.ngram.score import score
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import EVALUATE, FILES, QUICK, SOURCES, lines, queries


def decoded(folder, syllables):
    (path := folder.parent / "syllables.txt").write_text(syllables, encoding="utf-8")
    return [result.text for result in decode_syllables(folder, [path])]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    recipe = parse_recipe({"sources": SOURCES, "evaluate": EVALUATE}, "recipe.toml", folder)
    words = _build.build(recipe, folder / "out")["model"]["words"]
    pruned = recipe.model_copy(
        update={"model": recipe.model.model_copy(update={"size": words + 900})}
    )
    return folder / "out", _build.build(pruned, folder / "out"), words + 900


def test_the_build_has_its_parts_and_the_size_asked_for(built):
    folder, report, size = built
    graphs = {path.name for path in (folder / "graphs/syllable").iterdir()}
    assert {"G.fst", "L.fst", "LG.fst", "tokens.txt", "words.txt"} <= graphs
    assert BuildDir(folder).model().size == size < sum(report["model"]["unpruned_ngrams"])
    assert json.loads((folder / "report.json").read_bytes()) == json.loads(json.dumps(report))


def test_kenlm_loads_the_model_and_scores_it_alike(built):
    build, theirs = BuildDir(built[0]), kenlm.Model(str(built[0] / "lm.arpa"))
    tests = [*FILES["test.txt"].splitlines(), "香港 unheardof 天氣"]
    sentences = build.processor.units.sentences(map(build.processor.spoken, tests))
    wanted = [theirs.score(" ".join(build.processor.tokens(line))) for line in tests]
    assert score(build.model(), sentences).totals(sentences) == pytest.approx(wanted, abs=1e-4)


def test_the_mixture_beats_its_sources_and_its_unigrams(built):
    report = built[1]
    figures = report["perplexity"]["queries"]
    assert report["sources"]["log"]["weight"] > 0.8
    assert figures["exact"] < min(figures["sources"].values())
    parts = [report["perplexity"][f"queries, {part}"]["sentences"] for part in ("seen", "new")]
    assert sum(parts) == figures["sentences"] == 61
    typed = report["recognition"]["tests"]["queries"]["typed"]
    assert typed["error_rate"] <= typed["unigram_error_rate"]


def test_no_reserved_symbol_enters_the_vocabulary(built):
    words = BuildDir(built[0]).model().vocabulary.ordinary_words
    assert not [word for word in words if set(word) & set("<>#[]\\\0")]


def test_a_build_works_where_it_is_moved(built, tmp_path):
    shutil.copytree(built[0], tmp_path / "moved")
    assert decoded(tmp_path / "moved", "hoeng1 gong2 tin1 hei3") == ["香港天氣"]


def test_a_reader_never_gets_parts_of_two_builds(built, tmp_path):
    shutil.copytree(built[0], tmp_path / "out")
    opened = BuildDir(tmp_path / "out")
    (tmp_path / "out").rename(tmp_path / "old")
    shutil.copytree(built[0], tmp_path / "out")
    with pytest.raises(UserError, match="rebuilt while in use"):
        opened.model()


def test_bad_input_names_its_line_and_leaves_the_earlier_build_whole(built, tmp_path, lmforge):
    shutil.copytree(built[0], out := tmp_path / "out")
    (log := tmp_path / "log.tsv").write_text("query\tn\n天氣\t3\n地圖\tmany\n", encoding="utf-8")
    done = lmforge("build", log, "--column", "query", "--count-column", "n", "-o", out, fails=True)
    assert "log.tsv, line 3: 'many' is not a count" in done.stderr
    assert (out / "lm.arpa").read_bytes() == (built[0] / "lm.arpa").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.tsv", "out"]


def test_a_bare_log_builds_with_a_summary(lmforge, tmp_path):
    (log := tmp_path / "log.csv").write_text("Query,n\n天气,5\n$20 飯盒,2\n맛집,1\n", "utf-8")
    done = lmforge("build", log, "--column", "query", "--count-column", "n", "-o", tmp_path / "out")
    for part in ("1 other language", "perplexity", "unknown words", "training sample", "lm.arpa"):
        assert part in done.stdout
    assert "n-grams seen fewer than 3 times" in done.stdout
    assert "--public" in done.stdout
    assert decoded(tmp_path / "out", "ji6 sap6 man1 faan6 hap2") == ["二十蚊飯盒"]
    assert decoded(tmp_path / "out", "ngo5 heoi3 daai6 hok6") == ["我去大學"]  # from general text
    assert not check(tmp_path / "out").problems


def test_long_sentences_do_not_outweigh_a_log_in_the_training_sample(recipe, tmp_path):
    short = queries(8000, seed=1)
    long = ["".join(short[start : start + 10]) for start in range(0, len(short), 10)]
    files = {"log.txt": lines(short), "prose.txt": lines(long)}
    words = {}
    for name in files:
        made = recipe(files, sources={"text": {"path": name, "public": True}}, **QUICK)
        report = _build.build(made, tmp_path / "out")
        words[name] = report["perplexity"]["training sample"]["words"]
    assert words["log.txt"] < words["prose.txt"] < 3 * words["log.txt"]


def test_common_characters_that_no_source_has_beat_their_obscure_homophones(recipe, tmp_path):
    made = recipe({"log.txt": "天氣"}, sources={"log": {"path": "log.txt"}}, **QUICK)
    _build.build(made, tmp_path / "out")
    assert decoded(tmp_path / "out", "ngo5 heoi3 daai6 hok6") == ["我去大學"]


@pytest.mark.parametrize(
    ("dev", "helps"), [("天氣", False), ("天氣\n我哋去機場", True), (None, True)]
)
def test_an_optional_source_is_left_out_unless_it_helps(stages, recipe, dev, helps):
    files = {"log.txt": "天氣\n" * 9, "prose.txt": "我哋去機場", "dev.txt": dev or ""}
    sources = SOURCES | {"prose": SOURCES["prose"] | {"optional": True}}
    made = recipe(files, sources=sources, evaluate={"dev": dev and "dev.txt"})
    pipeline = Pipeline(stages, made, transcripts=())
    model = pipeline.first_pass.prune(None)
    assert ("機 場" in map(model.ngram_text, model.ngrams(2))) == helps
    assert (pipeline.first_pass.mixture.weights[1] > 0) == helps


def test_the_same_lines_in_another_order_give_the_same_files(recipe, tmp_path):
    rows = queries(300, 4)
    for name, text in (("a", lines(rows)), ("b", lines(reversed(rows)))):
        made = recipe({"log.txt": text}, sources={"log": {"path": "log.txt"}}, **QUICK)
        _build.build(made, tmp_path / name)
    for part in ("lm.arpa", "lexicon.txt", "graphs/syllable/LG.fst"):
        assert (tmp_path / "a" / part).read_bytes() == (tmp_path / "b" / part).read_bytes()


@pytest.mark.parametrize("units", ["word", "subword"])
def test_other_units_reach_the_decoder_and_spell_rare_words(recipe, tmp_path, units):
    model = {"units": units, "vocabulary_size": 5, "subword_size": 20}
    _build.build(recipe(FILES, sources=SOURCES, model=model, **QUICK), tmp_path / "out")
    build = BuildDir(tmp_path / "out")
    assert max(map(len, build.processor.tokens("香港天氣"))) > 1
    assert build.processor.tokens("麒麟") == ["麒", "麟"]
    assert decoded(tmp_path / "out", "hoeng1 gong2 tin1 hei3") == ["香港天氣"]


def test_a_users_own_model_reaches_the_graphs(built, recipe, tmp_path):
    sources = {"base": {"arpa": str(built[0] / "lm.arpa")}}
    _build.build(recipe({}, sources=sources), tmp_path / "out")
    assert decoded(tmp_path / "out", "baa1 si2 lou6 sin3") == ["巴士路線"]


def test_a_model_of_words_is_refused_as_characters(recipe, stages):
    arpa = "\\data\\\nngram 1=3\n\n\\1-grams:\n-99\t<s>\n-0.3\t</s>\n-0.3\t香港\n\n\\end\\\n"
    made = recipe({"base.arpa": arpa}, sources={"base": {"arpa": "base.arpa"}})
    with pytest.raises(UserError, match='set units = "word"'):
        Pipeline(stages, made, transcripts=()).first_pass.prune(None)


def test_new_names_survive_pruning_with_their_boosts_and_readings(built, recipe, tmp_path):
    names = "name\tboost\treading\n啟德體育園\t5\n將軍澳南\n燊記\t\tsan1 gei3\nZeeq\t\tzi1 kiu1\n"
    sources = SOURCES | {"new": {"names": "names.tsv"}}
    made = recipe(
        FILES | {"names.tsv": names}, sources=sources, model={"size": built[2] - 800}, **QUICK
    )
    _build.build(made, tmp_path / "out")
    model = kenlm.Model(str(tmp_path / "out/lm.arpa"))
    assert [order for _, order, _ in model.full_scores("啟 德 體 育 園")] == [2, 3, 4, 4, 4, 4]
    assert model.score("啟", eos=False) > model.score("將", eos=False) + 0.3
    said = "kai2 dak1 tai2 juk6 jyun4\nsan1 gei3\nzi1 kiu1\ntin1 hei3\n"
    assert decoded(tmp_path / "out", said) == ["啟德體育園", "燊記", "zeeq", "天氣"]


@pytest.mark.parametrize(
    ("row", "message"),
    [("天氣\t0", "one boost"), ("天氣\tzz9 hei3", "zz9"), ("맛집", "cannot be used")],
)
def test_a_bad_name_is_refused_with_its_line(recipe, stages, row, message):
    made = recipe({"names.tsv": f"啟德\n{row}\n"}, sources={"new": {"names": "names.tsv"}})
    with pytest.raises(UserError, match=f"names.tsv, line 2: .*{message}"):
        Pipeline(stages, made, transcripts=()).first_pass.prune(None)


def test_a_size_below_the_vocabulary_is_refused(recipe, stages):
    with pytest.raises(UserError, match="smallest possible size"):
        Pipeline(
            stages, recipe(FILES, sources=SOURCES, model={"size": 100}), transcripts=()
        ).first_pass.prune(None)


def test_a_build_that_decodes_no_test_text_is_tuned_all_the_same(built, recipe, tmp_path):
    made = recipe(
        FILES, sources=SOURCES, evaluate=EVALUATE | {"decode": 0}, model={"size": built[2]}
    )
    report = _build.build(made, tmp_path / "out")
    assert report["recognition"]["tests"] == {}
    assert (tmp_path / "out/scales.json").read_bytes() == (built[0] / "scales.json").read_bytes()
