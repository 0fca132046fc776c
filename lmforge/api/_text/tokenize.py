"""Spoken form to a model's units."""

from collections.abc import Iterator, Sequence

from lmforge.api._text.lines import iterate_records, rewrite_records
from lmforge.core.batch import COUNT_SCALE, format_count
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.core.locale import DEFAULT_LOCALE, Locale, get_locale
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.files import Location
from lmforge.tokenize.pieces import DEFAULT_PIECES
from lmforge.tokenize.units import UNITS, make_tokenizer


def tokenize(
    paths: Sequence[Location] | None,
    units: str = "char",
    locale: str = DEFAULT_LOCALE,
    *,
    words: Location | None = None,
    model: Location | None = None,
    pieces: int | None = None,
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> Iterator[str]:
    """A line of space-separated tokens for each record, then a tab and its count if it has one.

    For word units, `words` is a list (word, tab, count) that replaces the locale's. Subword units
    follow the SentencePiece `model`. Without one, they learn up to `pieces` pieces from the input.
    """
    chosen = get_locale(locale)
    if units not in UNITS:
        raise UserError(f"there are no units {units!r}; use char, word or subword")
    if words and units != "word":
        raise UserError("a word list is for word units; add --units word")
    if (model or pieces is not None) and units != "subword":
        raise UserError("--model and --pieces are for subword units; add --units subword")
    if model and pieces is not None:
        raise UserError("a model has its pieces already; give --model or --pieces")

    if units == "subword" and not model:
        size = DEFAULT_PIECES if pieces is None else pieces
        return _learn_and_tokenize(list(iterate_records(paths, options, drops)), chosen, size)
    word_counts = None
    if words:
        from lmforge.normalize.word_list import read_words  # late, as it loads the normaliser

        word_counts = read_words(words, chosen)
    tokenizer = make_tokenizer(units, chosen, words=word_counts, subword_model=model)
    return rewrite_records(paths, options, lambda text: " ".join(tokenizer.tokenize(text)), drops)


def _learn_and_tokenize(
    given: list[tuple[str, int | None]], locale: Locale, size: int
) -> Iterator[str]:
    counted = ((text, COUNT_SCALE if count is None else count) for text, count in given)
    tokenizer = make_tokenizer("subword", locale, subword_size=size, sample=counted)
    for text, count in given:
        tokens = " ".join(tokenizer.tokenize(text))
        yield tokens if count is None else f"{tokens}\t{format_count(count)}"
