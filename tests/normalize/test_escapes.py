import html
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from lmforge.core.locale import YUE_HK
from lmforge.normalize.escapes import decode_escapes
from lmforge.normalize.normalizer import Normalizer

ENCODERS = {
    "percent": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "form twice": lambda text: quote_plus(quote_plus(text)),
    "percent twice": lambda text: quote(quote(text, safe=""), safe=""),
    "entities twice": lambda text: html.escape(html.escape(text)),
    "numeric entities": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    "entities in a form": lambda text: quote_plus(html.escape(text)),
}


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_an_encoded_log_is_said_as_the_plain_log_is(encode):
    lines = ["50%off", "c++", "c++ 教學", "a.com/b%20c?d=%E5%B9%B3 天氣"]
    for name in ("yue", "en"):
        rows = (Path(__file__).parent / "cases" / f"{name}.tsv").read_text("utf-8").splitlines()
        lines += [row.split("\t")[1] for row in rows[1:]]
    normalizer = Normalizer(YUE_HK)
    assert normalizer.spoken_each(map(encode, lines)) == normalizer.spoken_each(lines)


@pytest.mark.parametrize(
    ("line", "typed"),
    [
        ("caf&eacute; &amp;amp;amp; bar&nbsp", "café & bar\xa0"),
        ("%e5%a4%a9%e6%b0%a3", "天氣"),
        ("%u5929%u6C23", "天氣"),
        ("天氣%20預報", "天氣 預報"),
        ("c++%20tutorial", "c++ tutorial"),
        ("c++%E6%95%99%E5%AD%B8", "c++教學"),
    ],
)
def test_partial_and_unusual_encodings_are_decoded(line, typed):
    assert decode_escapes(line) == typed


@pytest.mark.parametrize(
    "line",
    [
        *["50%off", "100%cafe", "5%-10%", "減20%30蚊", "首期10%25年按揭", "%D7%DF%B9%E2"],
        *["c++", "disney+", "1+1", "A+ 級", "R&D;", "a.com/?b=c%20d+e&copy=1"],
    ],
)
def test_plain_text_that_looks_encoded_is_left_alone(line):
    assert decode_escapes(line) == line
