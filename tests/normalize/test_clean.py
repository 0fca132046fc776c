import pytest

from lmforge.normalize.clean import clean


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("ｉＰｈｏｎｅ\u3000＄８８", "iPhone $88"),
        ("Café Cafe\u0301 Straße Øre", "Cafe Cafe Strasse Ore"),
        ("\ufeff天\u200b氣\u00ad\t預報\0 ", "天氣 預報"),
        ("⾹港", "香港"),
        ("H&amp;M &#39;", "H&M '"),
        ("don’t 28℃ ٣", "don't 28°C 3"),
        ("好，唔好？（係）", "好，唔好？（係）"),
        ("10² 3½ ①② Ⅳ H₂O", "10² 3½ ①② Ⅳ H₂O"),
        ("50㎡ 1㋀", "50m² 1 1月"),
    ],
)
def test_clean_up_folds_the_form_and_keeps_the_meaning(raw, cleaned):
    assert clean(raw) == cleaned
    assert clean(cleaned) == cleaned


def test_terminal_colours_are_not_read_as_numbers():
    assert clean("\x1b[01;32m\x1b[K天氣\x1b[0m預報") == "天氣預報"
