"""Count the characters of personal names: python -m tools.tables.person_names DATA

The names are the titles of Cantonese Wikipedia's biographies. Only counts of characters are kept.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from lmforge.core.han import HAN, is_han
from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.model import load_script_tables
from lmforge.normalize.script.variants import TABLES, canonicalize_variants
from tools.tables.script import read_column

SURNAMES = (
    "陳李張黃何林王劉梁吳楊周鄭郭謝葉馮曾蔡鄧許羅朱蘇胡趙黎盧潘余徐鍾譚蕭高馬莫袁孫方江麥唐廖韓"
    "伍杜呂彭姚丁范戴石溫宋洪邱沈陸曹蔣董程魏傅姜崔田任關邵夏施侯雷譚甘湯孔白毛薛賴莊顏游尹熊秦"
    "岑區單查仇解于郁涂岳谷朴翟繆覃樂華費蓋盛寧燕詹古倫容龍萬文錢易常康賀龔嚴金俞章柯阮駱鄺利霍"
)
NAME = re.compile(f"[{SURNAMES}][{HAN}]{{1,2}}")
BIOGRAPHY = re.compile(
    r"（[^）]*\d年[^）]*[-—–－~～]|出世|演員|歌手|議員|藝人|運動員|政治人物|，字"
)
MIN_TEXT_COUNT = 3


def read_names(data: Path) -> list[str]:
    """Return the distinct names that are titles of biographies."""
    path = data / "documents/yue_wikipedia.tsv.gz"
    documents = zip(read_column(path, 1), read_column(path, 2), strict=True)
    titles = (title.partition(" (")[0] for title, text in documents if BIOGRAPHY.search(text[:60]))
    return sorted(
        {canonicalize_variants(title, YUE_HK) for title in titles if NAME.fullmatch(title)}
    )


def main(data: Path) -> None:
    """Write the table from the folder of public data."""
    folding = load_script_tables().folding
    names = [name.translate(folding) for name in read_names(data)]
    text = [
        *read_column(data / "text/yue_wikipedia.txt.gz")[::20],
        *read_column(data / "text/zh_legco.txt.gz")[:-5000:10],
        *read_column(data / "text/yue_lihkg.txt.gz"),
        *read_column(data / "text/yue_openrice.txt.gz"),
    ]
    in_text = Counter(canonicalize_variants("".join(text), YUE_HK).translate(folding))
    columns = [
        Counter(SURNAMES.translate(folding)) + Counter(name[0] for name in names),
        Counter(name[1] for name in names if len(name) == 3),
        Counter(name[-1] for name in names),
        Counter({c: n for c, n in in_text.items() if is_han(c) and n >= MIN_TEXT_COUNT}),
    ]
    rows = [
        "# Learned: a character's uses as a surname, first and last in a given name, and in text."
    ]
    for character in sorted(set().union(*columns)):
        rows.append("\t".join([character, *(str(counts[character]) for counts in columns)]))
    Path(str(TABLES / "person_names.tsv")).write_text("\n".join(rows) + "\n", encoding="utf-8")
    print(f"{len(names)} names")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
