"""Choose the readings of numbers under which a reference and a hypothesis agree best.

200蚊 does not say whether 二百 or 兩百 was spoken, so neither may count as an error. A transcript
becomes a row of slots with alternative readings, like the `{ a / b }` of NIST's sclite.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from rapidfuzz.distance import Levenshtein

from lmforge.core.drops import Dropped
from lmforge.core.han import join_words, split_mixed_tokens
from lmforge.metrics.error_rate import TokenKey
from lmforge.metrics.transcripts import extract_literal_words, split_transcript
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.spans import ENGLISH, Span

Tokens = tuple[str, ...]
Slot = tuple[Tokens, ...]  # the readings of a piece of text, the usual one first

_CONTEXT_TOKENS = 10  # on each side of a slot, so that the time is linear in the number of slots
_MAX_ROUNDS = 3

_NUMERALS = "〇零一二三四五六七八九"
_CIRCLE_AS_ZERO = re.compile(f"[○◯]+(?=[{_NUMERALS}])|(?<=[{_NUMERALS}])[○◯]+")
_PLAIN_NUMERALS = {
    "〇": "零",
    "廿": "二十",
    "卄": "二十",
    "卅": "三十",
    "兩": "二",
    "两": "二",
    "幺": "一",
}
# 兩個 and 二個 are different words, but 兩百 and 二百 are one number.
_VARIANT_NUMERAL = re.compile("([〇廿卄卅幺]|[兩两](?=[百千萬万億亿]))")
_LAST_POWER = re.compile(f"(?<=[百千萬万][{_NUMERALS}兩两])[十百千](?![{_NUMERALS}兩两萬万億亿])")
_LEADING_ONE = re.compile(f"^一(?=[百千萬万][{_NUMERALS}])")
_INTEGER = re.compile(r"[0-9]+(?:,[0-9]{3})*")


class ReadingMatcher:
    """Puts pairs of transcripts into spoken form, reading their numbers alike where it can."""

    def __init__(self, normalizer: Normalizer, token_key: TokenKey = str) -> None:
        self._normalizer = normalizer
        self._token_key = token_key
        self._text_slots: dict[str, list[Slot]] = {}
        self._span_slots: dict[Span, Slot] = {}

    def add_texts(self, texts: Iterable[str]) -> None:
        """Read raw transcripts ahead of `match`, which is faster than to read them one by one."""
        clauses = {
            text: split_transcript(_CIRCLE_AS_ZERO.sub(lambda run: "〇" * len(run[0]), text))
            for text in texts
            if text not in self._text_slots
        }
        written = iter(self._normalizer.written_each(list(chain(*clauses.values()))))
        for text, own in clauses.items():
            self._text_slots[text] = list(self._split_slots(islice(written, len(own))))

    def match(self, reference: str, hypothesis: str) -> tuple[str, str]:
        """Return the spoken forms of a raw reference and a raw hypothesis.

        A slot keeps its usual reading unless another gives fewer errors. The hypothesis gives way
        first, so the reference's length seldom depends on the system that is scored.
        """
        reference_slots = self._find_slots(reference)
        hypothesis_slots = self._find_slots(hypothesis)
        ref = [slot[0] for slot in reference_slots]
        hyp = [slot[0] for slot in hypothesis_slots]
        for _ in range(_MAX_ROUNDS):
            new_hyp = self._choose_readings(hypothesis_slots, hyp, ref)
            new_ref = self._choose_readings(reference_slots, ref, new_hyp)
            if new_ref == ref and new_hyp == hyp:
                break
            ref = new_ref
            hyp = new_hyp
        return join_words(list(chain(*ref))), join_words(list(chain(*hyp)))

    def _choose_readings(
        self, slots: list[Slot], chosen: list[Tokens], target: list[Tokens]
    ) -> list[Tokens]:
        """Return for each slot the reading that is nearest to the text aligned with it."""
        if all(len(slot) == 1 for slot in slots):
            return chosen
        own = self._to_keys(tuple(chain(*chosen)))
        other = self._to_keys(tuple(chain(*target)))
        positions = _align_positions(own, other)
        best = []
        end = 0
        for slot, current in zip(slots, chosen, strict=True):
            start = end
            end += len(current)
            left = max(start - _CONTEXT_TOKENS, 0)
            right = min(end + _CONTEXT_TOKENS, len(own))
            window = other[positions[left] if left else 0 : positions[right]]
            errors = {}
            for reading in (current, *slot):
                tokens = self._to_keys(reading)
                # Or a number that was missed altogether would take its shortest reading.
                is_present = 2 * sum(token in window for token in tokens) >= len(tokens)
                if reading == current or is_present:
                    candidate = own[left:start] + tokens + own[end:right]
                    errors[reading] = Levenshtein.distance(candidate, window)
            best.append(min(errors, key=errors.__getitem__))
        return best

    def _to_keys(self, tokens: Tokens) -> Tokens:
        return tuple(map(self._token_key, tokens))

    def _find_slots(self, text: str) -> list[Slot]:
        if text not in self._text_slots:
            self.add_texts([text])
        return self._text_slots[text]

    def _split_slots(self, written_clauses: Iterable[str]) -> Iterator[Slot]:
        for clause in written_clauses:
            if isinstance(self._normalizer.readings(clause, keep_personal=True), Dropped):
                yield (tuple(extract_literal_words(clause)),)
                continue
            for span in self._normalizer.spans(clause):
                if span.semiotic_class == "han":
                    yield from _split_han(span.text)
                    continue
                if span not in self._span_slots:
                    self._span_slots[span] = self._list_readings(span)
                yield self._span_slots[span]

    def _list_readings(self, span: Span) -> Slot:
        """Return the readings of the span's class, and the others that its number could have."""
        spans = [span]
        if _INTEGER.fullmatch(span.text):
            language = self._normalizer.locale.language
            spans += [Span(kind, span.text, language) for kind in ("cardinal", "quantity")]
            spans.append(Span("digits", span.text, language))
            spans += [Span(kind, span.text, ENGLISH) for kind in ("cardinal", "year", "digits")]
        texts = [choice.text for each in spans for choice in self._normalizer.say(each)]
        if _INTEGER.search(span.text):
            clipped = [_LAST_POWER.sub("", text) for text in texts]  # 一百五 for 150
            texts += clipped
            texts += [_LEADING_ONE.sub("", text) for text in clipped]  # 百五
        if span.semiotic_class == "time":
            texts += [text.removesuffix("分") for text in texts]
        return tuple(dict.fromkeys(tuple(split_mixed_tokens(text)) for text in texts))


def _split_han(text: str) -> Iterator[Slot]:
    """Yield the slots of Han text, in which a numeral such as 廿 may also be read as 二十."""
    for index, part in enumerate(_VARIANT_NUMERAL.split(text)):
        if index % 2:
            yield tuple(part), tuple(_PLAIN_NUMERALS[part])
        elif part:
            yield (tuple(part),)


def _align_positions(source: Tokens, target: Tokens) -> list[int]:
    """Return the position in `target` of each token of `source`, and then of its end."""
    positions: list[int] = []
    for _, start, end, target_start, target_end in Levenshtein.opcodes(source, target).as_list():
        positions += (min(target_start + step, target_end) for step in range(end - start))
    return [*positions, len(target)]
