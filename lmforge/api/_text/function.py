"""The base of the text functions that take strings."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import compress, count, repeat
from typing import TYPE_CHECKING, Any

from lmforge.core.drops import Dropped, Drops
from lmforge.io.records import BLANK, MISSING_VALUE

if TYPE_CHECKING:
    from pyspark.sql import Column

BATCH_SIZE = 50_000  # texts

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
        texts = list(texts)
        usable = [text for text in texts if isinstance(text, str) and text.strip()]
        results: list[str | Dropped] = []
        for start in range(0, len(usable), BATCH_SIZE):
            results += self._rewrite(usable[start : start + BATCH_SIZE])
        if len(usable) < len(texts):
            rewritten = iter(results)
            results = [_screen(text) or next(rewritten) for text in texts]
        kept: list[Any] = results
        for index in compress(count(), map(isinstance, results, repeat(Dropped))):
            if drops is not None:
                drops[kept[index].reason] += 1
            kept[index] = None
        return kept

    def map_column(self, column: "Column | str") -> "Column":
        """Return the results for a column of a Spark DataFrame, with null in place of None.

        It works in batches, and through Spark Connect too. The executors need lmforge.
        """
        import pandas as pd
        from pyspark.sql.functions import col
        from pyspark.sql.pandas.functions import pandas_udf

        def map_series(texts: pd.Series) -> pd.Series:  # Spark reads these annotations
            return pd.Series(self.map(texts), dtype=object)

        text = col(column) if isinstance(column, str) else column
        # PySpark's stubs lack this form, which its docs recommend.
        udf = pandas_udf(map_series, "string")  # type: ignore[call-overload]
        results: Column = udf(text.cast("string"))
        return results

    @abstractmethod
    def _rewrite(self, texts: list[str]) -> Sequence[str | Dropped]:
        """Return the result for each of a batch of texts, none of which is blank."""


def _screen(text: object) -> Dropped | None:
    """Return the reason that a text cannot be used, or None if it can."""
    if isinstance(text, str):
        return None if text.strip() else Dropped(BLANK)
    if str(text) in _MISSING:
        return Dropped(MISSING_VALUE)
    remedy = "give many strings to the `map` of a class such as TextNormalizer"
    raise TypeError(f"expected a string or None, not {type(text).__name__}; {remedy}")
