"""What decoding and transcribing return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from lmforge.core.han import join_words
from lmforge.decode.alignment import WordTiming
from lmforge.decode.decoder import Hypothesis
from lmforge.denormalize.denormalizer import Denormalizer


def get_best_text(hypotheses: Sequence[Hypothesis]) -> str:
    """Return the text at the head of an n-best list, or the empty string if it has none."""
    return hypotheses[0].text if hypotheses else ""


@dataclass(frozen=True)
class Result:
    """The decoder's output for one utterance.

    Attributes:
        id: The array's or clip's id, or the line's number. It is empty for input from memory.
        hypotheses: Distinct texts, best first.
        count: The line's count, in fixed point, if a count column was named.
    """

    id: str
    hypotheses: list[Hypothesis]
    count: int | None = None

    @property
    def text(self) -> str:
        """The best hypothesis's text, or the empty string if there is none."""
        return get_best_text(self.hypotheses)

    def denormalize(self, denormalizer: Denormalizer) -> Self:
        """Return the result in written form. Hypotheses that are written alike become one."""
        merged: dict[str, Hypothesis] = {}
        for spoken, confidence, cost in self.hypotheses:
            text = denormalizer.written(spoken)
            first = merged.get(text, Hypothesis(text, 0.0, cost))
            merged[text] = first._replace(confidence=first.confidence + confidence)
        return replace(self, hypotheses=list(merged.values()))


@dataclass(frozen=True)
class Transcript(Result):
    """What was recognised in one clip.

    `words` are the best text's, timed in seconds from the clip's start. A clip that is `silent`
    or has an `error` has no text.
    """

    words: list[WordTiming] = field(default_factory=list)
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    silent: bool = False
    error: str | None = None

    def denormalize(self, denormalizer: Denormalizer) -> Self:
        """Return the transcript in written form. The words of one number or name become one."""
        words = list(_denormalize_words(self.words, denormalizer))
        return replace(super().denormalize(denormalizer), words=words)


def _denormalize_words(words: list[WordTiming], denormalizer: Denormalizer) -> Iterator[WordTiming]:
    """Yield the written words, each with the time of the spoken words that it came from."""
    spoken = join_words([timing.word for timing in words])
    text, spans = denormalizer.align(spoken)
    groups: list[tuple[int, int, float, float]] = []  # a slice of the text, and its times
    position = 0
    for word, start, end in words:
        position = spoken.index(word, position) + len(word)
        left = spans[position - len(word)][0]
        if groups and left < groups[-1][1]:
            left, _, start, _ = groups.pop()
        groups.append((left, spans[position - 1][1], start, end))
    for left, right, start, end in groups:
        parts = text[left:right].split()  # such as iPhone 15, whose time is shared evenly
        times = [round(start + (end - start) * n / len(parts), 2) for n in range(len(parts))]
        yield from map(WordTiming, parts, times, [*times[1:], end])
