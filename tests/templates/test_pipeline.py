"""Templates as a recipe's source."""

import numpy as np
import pytest

from lmforge import api
from lmforge.core.errors import InputError
from lmforge.ngram.arpa.validate import sum_histories
from lmforge.ngram.score import score
from lmforge.pipeline.runner import Pipeline

FILES = {
    "patterns.txt": "由{place}(點去|去){place}\t3\n[請問]{place}喺邊\n",
    "places.txt": "沙田\n旺角\n燊記\tsan1 gei3\nZorblax Plaza\n",
    "log.txt": "今日天氣\n聽日天氣\n沙田天氣\n",
}
TEMPLATES = {"templates": "patterns.txt", "slots": {"place": "places.txt"}}
LOG = {"path": "log.txt", "public": True}


def score_each(unit_model, queries):
    sentences = unit_model.encoder.sentences(queries)
    return score(unit_model.prune(None), sentences).totals(sentences)


@pytest.mark.parametrize("units", ["char", "word", "subword"])
@pytest.mark.parametrize("others", [{}, {"log": LOG}], ids=["alone", "mixed"])
def test_patterned_queries_are_likely_and_their_words_are_known(stages, recipe, units, others):
    settings = {"units": units, "vocabulary_size": 1}
    parsed = recipe(FILES, sources={"routes": TEMPLATES, **others}, model=settings)
    pipeline = Pipeline(stages, parsed, ())
    first = pipeline.first_pass
    assert "ZORBLAX" in {word.upper() for word in first.encoder.vocabulary.words}
    assert [entry.word for entry in pipeline.corpus.entries] == ["燊記"]
    assert first.weights["routes"] == 1 / len(parsed.sources)
    assert np.concatenate(sum_histories(first.prune(None))) == pytest.approx(1, abs=1e-4)

    queries = ["由zorblax plaza點去燊記", "點去由燊記zorblax plaza", "由沙田點去山記"]
    patterned, shuffled, homophone = score_each(first, queries)
    assert patterned > np.log10(0.75 / 4 / 2 / 4) - 1.5
    assert max(shuffled, homophone) < patterned - 2


def test_a_build_with_no_log_decodes_its_own_queries(recipe, tmp_path):
    parsed = recipe(FILES, sources={"routes": TEMPLATES}, rescoring={"units": []})
    report = api.build(parsed, tmp_path / "build")
    assert report["recognition"]["tests"]["training sample"]["typed"]["error_rate"] == 0
    assert "san1" in next(
        line for line in (tmp_path / "build/lexicon.txt").read_text().splitlines() if "燊" in line
    )


def test_an_edited_slot_is_not_served_from_the_stages(stages, recipe):
    def score_with(places):
        parsed = recipe(FILES | {"places.txt": places}, sources={"routes": TEMPLATES})
        return score_each(Pipeline(stages, parsed, ()).first_pass, ["沙田喺邊"])

    assert score_with("沙田\t100\n旺角\n") > score_with("沙田\n旺角\t100\n") + 1


def test_a_grammars_files_are_inputs_of_the_recipe(recipe, tmp_path):
    inputs = recipe(FILES, sources={"routes": TEMPLATES}).inputs
    assert set(inputs) == {str(tmp_path / "patterns.txt"), str(tmp_path / "places.txt")}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (TEMPLATES | {"public": False}, "public does not apply to templates"),
        (TEMPLATES | {"cutoffs": [1, 2]}, "cutoffs does not apply to templates"),
        (LOG | {"slots": {"place": "places.txt"}}, "slots does not apply to path"),
        (TEMPLATES | {"slots": {"place": []}}, "slots.place"),
    ],
)
def test_keys_that_do_not_apply_are_refused(recipe, source, message):
    with pytest.raises(InputError, match=message):
        recipe(FILES, sources={"routes": source})
