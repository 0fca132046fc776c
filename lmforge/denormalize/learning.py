"""Choose among the typed forms that are said alike, by the votes of a log's queries."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lmforge.denormalize.forms import END
from lmforge.denormalize.phrases import ENGLISH_DIGITS, MAX_TOKENS, PhraseCutter
from lmforge.grammars.inverse import NUMERALS
from lmforge.normalize.clean import clean
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.script.variants import load_usual_variants

MAX_READINGS = 3
# A numeral with one token beside it says little, so it needs this many queries and this lead.
MIN_SHORT_QUERIES = 3
MIN_SHORT_LEAD = 2

_SHORT = re.compile(f"[{NUMERALS}].|.[{NUMERALS}]|(?:{'|'.join(ENGLISH_DIGITS.values())}){END}")
_PARTLY_SILENT = r"://|\.[A-Za-z]+/|[A-Za-z]:[A-Za-z]"  # a link, or a search operator
_NUMERAL_OR_LETTER = re.compile(f"[A-Za-z{NUMERALS}]")
_DIGIT = re.compile("[0-9]")
_DUPLICATES = "\uf900"  # where Unicode's compatibility ideographs start


class Tally(NamedTuple):
    """The evidence for one typed form: its votes, and how many distinct queries gave them."""

    votes: int
    queries: int


@dataclass(frozen=True)
class FormLearner:
    """Finds what a log's queries can teach about written forms, for one normaliser."""

    normalizer: Normalizer

    @cached_property
    def _usual_variants(self) -> dict[str, str]:
        """The variants that are a writer's choice, and not the other script's usual spelling."""
        script = self.normalizer.locale.script
        other = load_usual_variants("simplified" if script == "traditional" else "traditional")
        variants = load_usual_variants(script).items()
        return {own: usual for own, usual in variants if own in other and own < _DUPLICATES}

    @cached_property
    def _variants(self) -> str:
        """The characters that have several spellings, and those spellings."""
        return "".join([*self._usual_variants, *self._usual_variants.values()])

    @cached_property
    def _initials(self) -> str:
        """The first characters of the Han readings among the user's exceptions: HSBC is 滙豐."""
        said = self.normalizer.spoken_each(form for form, _ in self.normalizer.exceptions)
        return "".join(text[0] for text in said if isinstance(text, str) and not text[0].isascii())

    @cached_property
    def cutter(self) -> PhraseCutter:
        """Finds the phrases of typed queries."""
        return PhraseCutter(self._variants, self._initials)

    def select_typed(self, rows: pa.Table) -> pa.Table:
        """Return the queries that can teach a form, with the column `text`.

        That is their written form, with the variant characters that were typed: 滙豐.

        Args:
            rows: Queries as they were `typed`, in `written` form, and `spoken`.
        """
        uncertain = f"[a-z{NUMERALS}{self._variants}{self._initials}]"
        rows = rows.filter(pc.match_substring_regex(rows["spoken"], uncertain))
        rows = rows.filter(pc.invert(pc.match_substring_regex(rows["written"], _PARTLY_SILENT)))
        may_vary = pc.match_substring_regex(rows["typed"], f"[%&{''.join(self._usual_variants)}]")
        plain = rows.filter(pc.invert(may_vary))
        varied = rows.filter(may_vary)
        texts = map(
            self._restore_variants, *varied.select(["typed", "written"]).to_pydict().values()
        )
        return pa.concat_tables(
            [
                plain.append_column("text", plain["written"]),
                varied.append_column("text", pa.array(texts, rows["written"].type)),
            ]
        )

    def choose_queries(self, ranked: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Return each query's usual typed form, given spoken and typed forms, commonest first."""
        chosen: dict[str, str] = {}
        for spoken, typed in ranked:
            chosen.setdefault(spoken, typed)
        return _drop_needless(chosen)

    def choose_phrases(self, tallies: Mapping[str, Tally]) -> dict[str, str]:
        """Return the typed form with the most votes, for each reading that has a clear one."""
        votes: dict[str, dict[str, float]] = defaultdict(dict)
        for typed, spoken, share in self._read_aloud(sorted(tallies)):
            votes[spoken][typed] = share * tallies[typed].votes
        chosen = {}
        for spoken, forms in votes.items():
            typed = max(forms, key=forms.__getitem__)
            if not _SHORT.fullmatch(spoken) or _is_sure(typed, tallies[typed], forms):
                chosen[spoken] = typed.removesuffix(END)
        return _drop_needless(chosen)

    def choose_names(self, names: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Return listed names as their list writes them, given that and their spoken form."""
        typed = {
            spoken: listed
            for listed, spoken in names
            if len(spoken) > 1 and not re.search(f"[(（]|{_PARTLY_SILENT}", listed)
        }
        written = self.normalizer.written_each(list(typed.values()))
        chosen = dict(zip(typed, map(self._restore_variants, typed.values(), written), strict=True))
        return _drop_needless(chosen)

    def _restore_variants(self, typed: str, written: str) -> str:
        typed = clean(typed)
        if len(typed) != len(written):
            return written
        usual = self._usual_variants
        return "".join(a if usual.get(a) == b else b for a, b in zip(typed, written, strict=True))

    def _read_aloud(self, phrases: list[str]) -> Iterator[tuple[str, str, float]]:
        """Yield each phrase with each reading that is fit to look up, and that reading's share."""
        phrases = [typed for typed in phrases if len(typed) > 1]  # 3 or 三 alone decides nothing
        written = self.normalizer.written_each([typed.removesuffix(END) for typed in phrases])
        usual = self.normalizer.verbalize_each(written)
        for typed, text, said in zip(phrases, written, usual, strict=True):
            if not (isinstance(said, str) and self._is_counted(said)):
                continue
            end = END if typed.endswith(END) else ""
            yield typed, said + end, 1.0
            if end and ENGLISH_DIGITS.get(text, said) != said:  # the 2 of an English title
                yield typed, ENGLISH_DIGITS[text] + end, 1.0
            if not end and text.isascii() and _DIGIT.search(text):  # said in either language
                others = self.normalizer.readings(text, MAX_READINGS)
                for other, share in others[1:] if isinstance(others, list) else ():
                    yield typed, other, share

    def _is_counted(self, spoken: str) -> bool:
        """Return True if those who type a reading as it is said get a vote too.

        They do not for the 對 that `vs` is read as, which must then never be looked up.
        """
        if _NUMERAL_OR_LETTER.search(spoken):
            return True
        is_variant = len(spoken) == 2 and any(character in self._variants for character in spoken)
        return is_variant or (len(spoken) <= MAX_TOKENS and spoken[0] in self._initials)


def _is_sure(typed: str, tally: Tally, votes: Mapping[str, float]) -> bool:
    """Return True if a short form clearly wins the choice between figures and words."""
    is_figures = bool(_DIGIT.search(typed))
    against = sum(votes[other] for other in votes if bool(_DIGIT.search(other)) != is_figures)
    return tally.queries >= MIN_SHORT_QUERIES and votes[typed] >= MIN_SHORT_LEAD * against


def _drop_needless(forms: dict[str, str]) -> dict[str, str]:
    """Return the forms, less those that are typed as they are said and that no rule would touch."""
    return {
        spoken: typed
        for spoken, typed in forms.items()
        if typed != spoken.removesuffix(END) or _NUMERAL_OR_LETTER.search(spoken)
    }
