"""Read a recipe's list of names, with their boosts and pronunciations."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from lmforge.core.drops import Dropped
from lmforge.core.errors import InputError
from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.io.fields import NULL_MARKERS
from lmforge.io.side_tables import Cells, Schema, drop_total, parse_rows, read_table
from lmforge.lexicon.entries import parse_entry
from lmforge.lexicon.lexicon import Entry
from lmforge.lexicon.sharing import ARPABET
from lmforge.normalize.normalizer import Normalizer

MAX_NAMES = 100_000
MAX_BOOST = 1000

_NUMBER = re.compile(r"[-+]?[\d.,．]+([eE][-+]?\d+)?")
_TONE = re.compile(r"[A-Za-z][1-6]\b|[\u0304\u030c]")  # a number, or Pinyin's macron or caron
_TONAL = r"(?:[a-zü:]{1,6}[1-9](?:\*[1-6])?[ -]?)+"
# What may follow a name on a line with no tabs: `燊記,5`, `燊記,san1 gei3`, or a sherpa-onnx
# hotword's `燊記 :3.5`. The name's own commas and colons stay, as in `M+, 博物館道` and `1,000`.
_TRAILING_CELL = re.compile(
    rf"(?:(?<!\d)[,，;；]|[,，;；](?!\d{{3}}$)|(?<=[\s{HAN}])[:：])\s*([-+]?[\d.]+|{_TONAL})$"
)


class Phrase(NamedTuple):
    """One listed name.

    Attributes:
        spoken: Its spoken form, as the models have it.
        written: The name as the list wrote it, with its case, digits and brackets.
        boost: Its weight against the others of its list, 1 by default.
    """

    spoken: str
    written: str
    boost: float


@dataclass(frozen=True)
class PhraseList:
    """Listed names, and the lexicon entries for those that came with a reading."""

    phrases: tuple[Phrase, ...] = ()
    entries: tuple[Entry, ...] = ()

    def __add__(self, other: "PhraseList") -> "PhraseList":
        return _concatenate([self, other])


def merge_phrases(phrases: Iterable[Phrase]) -> tuple[Phrase, ...]:
    """Return one phrase for each spoken form, in sorted order: the first with its highest boost."""
    best: dict[str, Phrase] = {}
    for phrase in phrases:
        if phrase.spoken not in best or phrase.boost > best[phrase.spoken].boost:
            best[phrase.spoken] = phrase
    return tuple(sorted(best.values()))


def read_names(path: str, encoding: str, normalizer: Normalizer) -> PhraseList:
    """Read rows of a name, then optionally its boost and its reading, or its English name.

    Raises:
        InputError: The list is empty or too long, or some rows are not valid.
    """
    return read_name_files([path], encoding, normalizer)


def read_name_files(paths: Sequence[str], encoding: str, normalizer: Normalizer) -> PhraseList:
    """Read several files as one list. Each has its own layout, as for `read_names`."""
    tables = {}
    room = MAX_NAMES
    for path in paths:
        tables[path] = list(islice(read_table(path, _NAMES, encoding), room + 1))
        room -= len(tables[path])
        if room < 0:
            problem = f"the list is over the limit of {MAX_NAMES:,} names; give it as a `path`"
            raise InputError(problem, path)
    return _concatenate([_parse_table(rows, path, normalizer) for path, rows in tables.items()])


def _concatenate(lists: Sequence[PhraseList]) -> PhraseList:
    phrases = merge_phrases(phrase for names in lists for phrase in names.phrases)
    return PhraseList(phrases, tuple(entry for names in lists for entry in names.entries))


def _parse_table(rows: list[tuple[int, Cells]], path: str, normalizer: Normalizer) -> PhraseList:
    # A mistyped reading must be refused, so the whole list decides what that column holds.
    others = [cells["other"] for _, cells in rows if cells.get("other")]
    is_bilingual = 2 * sum(not _looks_like_reading(cell) for cell in others) > len(rows)
    typed = list({cells.get(key, "") for _, cells in rows for key in ("name", "english", "other")})
    spoken_forms = dict(zip(typed, normalizer.spoken_each(typed), strict=True))
    parse_name = partial(_parse_name, spoken_forms=spoken_forms, locale=normalizer.locale)

    def parse(cells: Cells) -> PhraseList:
        other = cells.get("other", "")
        is_name = is_bilingual and not re.fullmatch(_TONAL, other)
        english = other if is_name else cells.get("english", "")
        reading = cells.get("reading", "") if is_name or not other else other
        boost = _parse_boost(cells.get("boost") or "1")
        names = parse_name(english, "", boost) if english else PhraseList()
        if cells["name"] or not english:
            names += parse_name(cells["name"], reading, boost)
        return names

    lists = [names for _, names in parse_rows(drop_total(rows, "name", "boost"), parse, path)]
    if not lists:
        raise InputError(f"there are no names in it; {_NAMES.layout}", path)
    return _concatenate(lists)


def _place_name(cells: list[str]) -> Cells:
    """Name the cells of a row with no header. "other" is a reading or a second name."""
    name, *rest = cells
    for _ in range(0 if rest else 2):  # at most a boost and a reading
        trailing = _TRAILING_CELL.search(name)
        if trailing:
            name = name[: trailing.start()].rstrip()
            rest.append(trailing[1])
    numbers = [cell for cell in rest if _NUMBER.fullmatch(cell)]
    other = " ".join(cell for cell in rest if cell not in numbers).strip()
    return {"name": name, "boost": " ".join(numbers), "other": other}


def _looks_like_reading(cell: str) -> bool:
    """Return whether a cell is meant as syllables or phones, right or wrong, and not as a name."""
    if re.search(f"[{HAN}]", cell):
        return False
    has_tones = bool(_TONE.search(unicodedata.normalize("NFD", cell))) and "," not in cell
    return has_tones or cell.islower() or set(cell.split()) <= ARPABET


def _parse_boost(cell: str) -> float:
    try:
        boost = float(unicodedata.normalize("NFKC", cell))
    except ValueError:
        boost = 0
    if not 1 / MAX_BOOST <= boost <= MAX_BOOST:
        limits = f"from {1 / MAX_BOOST} to {MAX_BOOST}, such as 2.5"
        raise InputError(f"{cell[:30]!r} is not a boost; a name has one boost, {limits}")
    return boost


def _parse_name(
    name: str, reading: str, boost: float, spoken_forms: Mapping[str, str | Dropped], locale: Locale
) -> PhraseList:
    spoken = Dropped("missing value") if name in NULL_MARKERS else spoken_forms[name]
    if isinstance(spoken, Dropped):
        raise InputError(
            f"the name {name[:30]!r} cannot be used ({spoken.reason}); correct or remove it"
        )
    if not reading:
        return PhraseList((Phrase(spoken, name, boost),))
    # The reading is of the words as typed, unless they hold a number to be read out.
    entry = parse_entry(spoken if any(map(str.isdigit, name)) else name, reading, locale)
    return PhraseList((Phrase(entry.word, name, boost),), (entry,))


_NAMES = Schema(
    "write a name on each line, or head the names' column `name`",
    required={
        "name": """
            names phrase phrases hotword hotwords name_zh name_tc name_sc name_chi chinese_name
            chinese term word keyword text
            名稱 名称 中文名稱 中文名称 中文名 名字 店名 中文 熱詞 热词
        """
    },
    optional={
        "boost": "boosts weight score count frequency priority 權重 权重 次數 次数",
        "reading": "readings pronunciation jyutping pinyin 讀音 读音 發音 发音 粵拼 粤拼 拼音",
        "english": "name_en name_eng english_name 英文名稱 英文名称 英文名 英文",
    },
    place=_place_name,
    may_have_title=True,
    comments=("# ",),
)
