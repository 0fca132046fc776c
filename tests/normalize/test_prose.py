import pytest

from lmforge.normalize.prose import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["今日好熱。", "去唔去游水？！", "好呀"],
        ["佢話：「唔得。」", "我唔信；", "算啦…"],
        ["升咗3.5%，見example.com/?a=1;b=2。", "係咪?", "係."],
        ["Mr. Chan left the U.S. Navy in May.", "He is No. 1!", "Really"],
    ],
)
def test_prose_is_split_only_at_the_ends_of_sentences(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_blank_text_has_no_sentence():
    assert split_sentences(" ") == []
