from lmforge.core.cmudict import CmuDict, load_cmudict


def test_it_is_the_mapping_that_its_lines_give():
    words = CmuDict(["a AH", "a(2) EY", "a's EY Z", "a. EY", "zoo Z UW"])
    assert dict(words) == {"a": ["AH", "EY"], "a's": ["EY Z"], "a.": ["EY"], "zoo": ["Z UW"]}
    assert len(words) == 4
    for other in ("", "a(2)", "a(", "zo", "zoo Z", "zz", None):
        assert other not in words
        assert words.get(other) is None


def test_the_shipped_file_is_found():
    assert load_cmudict()["read"] == ["R EH D", "R IY D"]
