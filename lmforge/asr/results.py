"""What decoding and transcribing return."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lmforge.decode.alignment import WordTiming
from lmforge.decode.decoder import Hypothesis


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
