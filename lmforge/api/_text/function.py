"""The base of the text functions that take strings."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from lmforge.core.drops import Dropped, Drops
from lmforge.io.records import BLANK, MISSING_VALUE

BATCH_SIZE = 2000  # texts

_MISSING = ("None", "nan", "<NA>")  # how Spark's and pandas' missing values print


class TextFunction(ABC):
    """A function from a string to a string, or to None if the string is missing, blank or dropped.

    It holds the contents of the files that it was made from, and can be pickled, so it serves as a
    Spark UDF or for pandas' `Series.map`. Threads may share one.
    """

    def __call__(self, text: str | None) -> str | None:
        return self.map([text])[0]

    def map(self, texts: Iterable[str | None], drops: Drops | None = None) -> list[str | None]:
        """Return the result for each text, faster than calls one by one would.

        Args:
            texts: Strings. None and pandas' missing values give None.
            drops: A counter to which the texts that give None are added, by reason.

        Raises:
            TypeError: `texts` is one string, or holds something else than strings.
        """
        if isinstance(texts, str):
            raise TypeError("`map` takes a list of strings; for one string, call the object itself")
        results = [_screen(text) for text in texts]
        usable = [index for index, text in enumerate(results) if isinstance(text, str)]
        for start in range(0, len(usable), BATCH_SIZE):
            indices = usable[start : start + BATCH_SIZE]
            rewritten = self._rewrite([str(results[index]) for index in indices])
            for index, result in zip(indices, rewritten, strict=True):
                results[index] = result
        if drops is not None:
            drops.update(result.reason for result in results if isinstance(result, Dropped))
        return [None if isinstance(result, Dropped) else result for result in results]

    @abstractmethod
    def _rewrite(self, texts: list[str]) -> Sequence[str | Dropped]:
        """Return the result for each of a batch of texts, none of which is blank."""


def _screen(text: object) -> str | Dropped:
    if isinstance(text, str):
        return text if text.strip() else Dropped(BLANK)
    if str(text) in _MISSING:
        return Dropped(MISSING_VALUE)
    remedy = "give many strings to the `map` of a class such as TextNormalizer"
    raise TypeError(f"expected a string or None, not {type(text).__name__}; {remedy}")
