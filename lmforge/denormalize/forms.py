"""How a log's users write each query and phrase: what to count, and how the counts decide.

A phrase is up to four tokens of a typed query, such as `HKTVmall`, `8號風球` or `滙豐`. Phrases in
Han numerals are counted too, since they are the evidence that a number is to stay as it is said.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

from lmforge.core.han import HAN
from lmforge.grammars.inverse import NUMERALS
from lmforge.grammars.tables import read_list
from lmforge.normalize.clean import clean
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.script.variants import load_usual_variants

END = "\x03"  # closes a phrase that ends its query, as the 2 of a sequel does
MAX_PHRASE_TOKENS = 4
MAX_READINGS = 3
# A number with one token beside it says little, so it needs this many queries and this lead.
MIN_SHORT_QUERIES = 3
MIN_SHORT_LEAD = 2

_CODE = r"[$€£¥]?[A-Za-z0-9]+(?:[-.:/&'+,][A-Za-z0-9]+)*[%+#]*"
_LINK_OR_OPERATOR = re.compile(r"://|\.[A-Za-z]+/|[A-Za-z]:[A-Za-z]")  # partly silent
_NUMERAL = re.compile(f"[{NUMERALS}]")
_DUPLICATES = "\uf900"  # where Unicode's compatibility ideographs start
_BRACKET = re.compile("[(（]")
_ENGLISH_DIGITS = {row["written"]: row["cardinal"] for row in read_list("english_numbers")[:10]}
_ENGLISH_DIGIT = f"(?i:{'|'.join(_ENGLISH_DIGITS.values())})(?={END})"
_SHORT_NUMBER = re.compile(f"[{NUMERALS}].|.[{NUMERALS}]|{_ENGLISH_DIGIT}.")
_DIGIT = re.compile("[0-9]")
_LETTER = re.compile("[A-Za-z]")

# The kinds of token, in the order of the pattern's groups. A word's form does not depend on the Han
# around it. That of a number or a variant character does.
_WORD, _NUMBER, _HAN, _MARK = _KINDS = "wnhm"
_PHRASE_SHAPES = frozenset(
    "".join(kinds)
    for size in range(1, MAX_PHRASE_TOKENS + 1)
    for kinds in product((_WORD, _NUMBER, _HAN), repeat=size)
    if _HAN not in kinds or _NUMBER in (kinds[0], kinds[-1])
)


@dataclass(frozen=True)
class WrittenForms:
    """The written form of whole queries and of phrases, by their spoken form."""

    queries: Mapping[str, str] = field(default_factory=dict)
    phrases: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def prefixes(self) -> frozenset[str]:
        """Every beginning of a phrase's spoken form."""
        return frozenset(said[: end + 1] for said in self.phrases for end in range(len(said)))

    def format(self) -> str:
        """Return the text of a build's text/written.json."""
        tables = {"queries": self.queries, "phrases": self.phrases}
        return json.dumps(tables, ensure_ascii=False, indent=0, sort_keys=True)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the forms that `format` wrote."""
        tables = json.loads(text)
        return cls(dict(tables["queries"]), dict(tables["phrases"]))


class Tally(NamedTuple):
    """The evidence for one typed form: its votes, and how many distinct queries gave them."""

    votes: int
    queries: int


@dataclass(frozen=True)
class FormLearner:
    """Finds the phrases of typed queries, and chooses among the forms that are said alike."""

    normalizer: Normalizer

    @cached_property
    def _usual_variants(self) -> dict[str, str]:
        """The variants that are a writer's choice, and not the other script's usual spelling."""
        script = self.normalizer.locale.script
        other = "simplified" if script == "traditional" else "traditional"
        foreign = set(load_usual_variants(other).values())
        variants = load_usual_variants(script).items()
        return {own: usual for own, usual in variants if own not in foreign and own < _DUPLICATES}

    @cached_property
    def _uncertain(self) -> str:
        """A class of the characters, besides numerals, that a user may have typed otherwise."""
        variants = self._usual_variants
        listed = self.normalizer.spoken_each(form for form, _ in self.normalizer.exceptions)
        initials = (said[0] for said in listed if isinstance(said, str) and not said.isascii())
        return "".join(sorted({*variants, *variants.values(), *initials, "〇"}))

    @cached_property
    def _token(self) -> re.Pattern[str]:
        word = rf"(?!{_ENGLISH_DIGIT})[A-Za-z]+(?:[-.&'][A-Za-z]+)*[+#]*(?![-.:/]?[A-Za-z0-9])"
        number = f"{_CODE}|[{NUMERALS}]+|[{self._uncertain}]"
        return re.compile(rf"({word})|({number})|([{HAN}{END}])|(\S)")

    @cached_property
    def telling(self) -> re.Pattern[str]:
        """Finds a character that may be typed in several ways. Other text teaches nothing."""
        return re.compile(f"[A-Za-z0-9{NUMERALS}{self._uncertain}]")

    def restore_variants(self, record: str, written: str) -> str:
        """Return a record's written form, with the variant characters that it had: 滙豐."""
        if self._usual_variants.keys().isdisjoint(record) and "%" not in record:
            return written
        typed = clean(record)
        if len(typed) != len(written):
            return written
        pairs = zip(typed, written, strict=True)
        return "".join(
            own if self._usual_variants.get(own) == usual else usual for own, usual in pairs
        )

    def is_usable(self, typed: str, spoken: str) -> bool:
        """Return True if a query can teach a form. Links cannot, as most of one is not said."""
        return bool(self.telling.search(spoken)) and not _LINK_OR_OPERATOR.search(typed)

    def list_phrases(self, typed: str) -> set[str]:
        """Return the phrases of a typed query."""
        typed += END
        tokens = list(self._token.finditer(typed))
        kinds = "".join([_KINDS[(token.lastindex or 0) - 1] for token in tokens])
        return {
            typed[tokens[first].start() : tokens[last].end()]
            for first in range(len(tokens))
            for last in range(first, min(first + MAX_PHRASE_TOKENS, len(tokens)))
            if kinds[first : last + 1] in _PHRASE_SHAPES
        }

    def choose_phrases(self, tallies: Mapping[str, Tally]) -> dict[str, str]:
        """Return the typed form with the most votes, for each reading that has a clear one."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for typed, spoken, share in self._read_aloud(sorted(tallies)):
            votes[spoken][typed] += round(share * tallies[typed].votes)
        chosen = {}
        for spoken, forms in votes.items():
            (typed, most), *others = forms.most_common()
            rivals = sum(
                count for other, count in others if _is_figures(other) != _is_figures(typed)
            )
            is_sure = (
                tallies[typed].queries >= MIN_SHORT_QUERIES and most >= MIN_SHORT_LEAD * rivals
            )
            if is_sure or not _SHORT_NUMBER.fullmatch(spoken):
                chosen[spoken] = typed.removesuffix(END)
        return chosen

    def choose_names(self, names: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Return listed names as their list writes them, given that and their spoken form."""
        return {
            spoken: self.restore_variants(listed, self.normalizer.written(listed))
            for listed, spoken in names
            if len(spoken) > 1 and self.is_usable(listed, spoken) and not _BRACKET.search(listed)
        }

    def _read_aloud(self, phrases: list[str]) -> Iterator[tuple[str, str, float]]:
        """Yield each phrase with each reading that is fit to look up, and that reading's share."""
        phrases = [typed for typed in phrases if len(typed) > 1]  # 3 or 三 alone decides nothing
        written = self.normalizer.written_each([typed.removesuffix(END) for typed in phrases])
        usual = self.normalizer.verbalize_each(written)
        for typed, text, said in zip(phrases, written, usual, strict=True):
            if not (isinstance(said, str) and self._would_be_counted(said)):
                continue
            end = END if typed.endswith(END) else ""
            yield typed, said + end, 1.0
            if end and _ENGLISH_DIGITS.get(text, said) != said:  # the 2 of an English title
                yield typed, _ENGLISH_DIGITS[text] + end, 1.0
            if _is_figures(typed) and _LETTER.search(typed):  # iPhone 15, in either language
                others = self.normalizer.readings(text, MAX_READINGS)
                for other, share in others[1:] if isinstance(others, list) else ():
                    yield typed, other + end, share

    def _would_be_counted(self, spoken: str) -> bool:
        """Return True if typing a reading as it is said makes a phrase, and so can outvote."""
        is_one_phrase = spoken in self.list_phrases(spoken)
        return is_one_phrase or bool(_NUMERAL.search(spoken) or _LETTER.search(spoken))


def _is_figures(typed: str) -> bool:
    return _DIGIT.search(typed) is not None
