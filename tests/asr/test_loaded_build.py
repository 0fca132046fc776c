"""`api.load`: strings and arrays give what their files do."""

import math
import shutil

import numpy as np
import pytest

from lmforge import api
from tests.asr.building import SYLLABLES, clean, units


def test_scores_of_raw_strings_are_those_of_ppl(build, tmp_path):
    queries = ["香港天气!", "Hong Kong 巴士", "맛집", "香港 zzyzx"]
    (tmp_path / "test.txt").write_text("\n".join(queries), encoding="utf-8")
    wanted = api.ppl([build], [tmp_path / "test.txt"])[0].tally
    loaded = api.load(build)
    shutil.rmtree(build)
    assert wanted.oovs
    assert loaded.perplexity(iter(queries)) == pytest.approx(wanted.perplexity)
    total = sum(loaded.score(query) or 0 for query in queries)
    assert total == pytest.approx(wanted.logprob + wanted.oov_logprob)
    assert loaded.normalize(queries[0]) == "香港天氣"
    assert -5 * math.log10(loaded.perplexity("香港天氣")) == pytest.approx(loaded.score("香港天氣"))
    for dropped in ("맛집", "", "  "):
        assert loaded.normalize(dropped) is loaded.score(dropped) is None
        assert loaded.perplexity(dropped) is None


@pytest.mark.parametrize("phones", [None, "toneless"])
def test_an_array_is_decoded_as_its_file_is(build, tmp_path, phones):
    columns = api.Columns(phones)
    search = api.Search(nbest=3)
    loaded = api.load(build, columns=columns, search=search)
    tokens = (build / f"graphs/{phones or 'syllable'}/tokens.txt").read_text().split()[::2]
    tokens = [token for token in tokens if not token.startswith("#")]
    array = clean(units("九龍巴士", phones or "syllable"), tokens)
    np.save(tmp_path / "a.npy", array)
    [wanted] = api.decode_posteriors(build, [tmp_path / "a.npy"], columns, search)
    assert loaded.decode_posteriors(array).hypotheses == wanted.hypotheses
    assert wanted.text == loaded.decode_syllables("gau lung baa si").text == "九龍巴士"
    with pytest.raises(api.InputError, match="transpose"):
        loaded.decode_posteriors(array.T)


def test_a_token_file_that_leaves_out_the_blank_takes_the_number_of_columns(build, tmp_path):
    tokens = [*SYLLABLES[1:], "<blk>"]
    (tmp_path / "tokens.txt").write_text("\n".join(tokens[:-1]), encoding="utf-8")
    columns = api.Columns("syllable", tmp_path / "tokens.txt")
    loaded = api.load(build, columns=columns, num_columns=len(tokens))
    assert loaded.decode_posteriors(clean(units("謝謝"), tokens, blank=-1)).text == "謝謝"
