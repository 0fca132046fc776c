"""What version 0.1.0 stored still opens. Each expected value is what 0.1.0 itself gave."""

import hashlib
import shutil
import tarfile
from pathlib import Path

import pytest

from lmforge import api
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import read_scales
from lmforge.core.errors import ArtifactError
from lmforge.translate.translator import read_translator

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(RELEASED / "build.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "build"


@pytest.fixture(scope="module")
def rebuilt(old):
    """The same recipe, built by this version over a copy of the old build."""
    folder = shutil.copytree(old, old.parent / "rebuilt")
    api.build(RELEASED / "recipe.toml", folder)
    return folder


def test_the_build_decodes_as_before(old, tmp_path):
    path = tmp_path / "syllables.txt"
    path.write_text("hoeng1 gong2 tin1 hei3\nkai2 dak1 tai2 juk6 jyun4\nji6 sap6 man1 faan6 hap2")
    results = list(api.decode_syllables(old, [path], search=api.Search(nbest=2)))
    assert [result.text for result in results] == ["香港天氣", "啟德體育園", "二十蚊飯盒"]
    ranked = [(each.text, round(each.confidence, 2)) for each in results[1].hypotheses]
    assert ranked == [("啟德體育園", 0.84), ("啟德體育員", 0.09)]
    assert read_scales(BuildDir(old), "simulated").insertion_bonus == 0.996


def test_the_build_scores_as_before(old):
    first, second = api.ppl([old], [RELEASED / "test.txt"])
    figures = [first.tally.perplexity, second.tally.perplexity, second.comparable]
    assert figures == pytest.approx([5.79, 13.09, 5.38], abs=0.005)


def test_the_build_exports_as_before(old, tmp_path):
    api.export(old, tmp_path / "kaldi", "kaldi")
    # Phones are now numbered as Kaldi numbers them, so L and LG differ.
    digests = {
        "G.fst": "e325f99beb6d",
        "dict/lexiconp.txt": "d0e2f925aff3",
        "words.txt": "f98fd30411bc",
    }
    for name, digest in digests.items():
        assert hashlib.sha256((tmp_path / "kaldi" / name).read_bytes()).hexdigest()[:12] == digest


def test_the_build_is_explained_without_shares(old):
    query = api.explain_query(old, "香港天氣").query
    assert [token.ngram for token in query.tokens][:2] == ["<s> 香", "<s> 香 港"]
    assert not any(token.shares for token in query.tokens)


def test_the_recipe_builds_over_the_old_build_and_compares_with_it(old, rebuilt):
    assert BuildDir(rebuilt).manifest.carried_over == []  # the old scales were the build's own
    changes = {change.name: change for change in api.compare(old, rebuilt).changes}
    assert changes["test: perplexity"].old == 5.79
    assert changes["test, from syllables: errors %"].old == 0
    assert changes["queries: records kept"][2:4] == (41, 41)
    assert changes["queries: % dropped, other language"][2:4] == (2.38, 2.38)
    assert (changes["n-grams"].old, changes["LG.fst, MB"].old) == (30_471, 0.79)


def test_a_second_pass_of_another_build_is_refused_though_it_has_no_digest(old, tmp_path):
    folder = shutil.copytree(old, tmp_path / "build")
    with (folder / "text/word/vocabulary.txt").open("a") as file:
        file.write("zebra\n")
    with pytest.raises(ArtifactError, match="from another build"):
        BuildDir(folder).rescorers()


def test_the_rule_file_translates_as_before(lmforge):
    assert len(read_translator(str(RELEASED / "learned.rules")).rule_set.rules) == 5
    done = lmforge(
        "translate", "--rules", RELEASED / "learned.rules", stdin="他們沒有目的\n我們的車\n"
    )
    assert done.stdout == "佢哋冇目的\n我們嘅車\n"
