"""The tokenisation API: spoken form to a model's units."""

from collections.abc import Iterator
from functools import cache

from lmforge.api._text.function import TextFunction
from lmforge.api._text.lines import Paths, read_text_batches, rewrite_records
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError, option
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.files import Location
from lmforge.tokenize.pieces import DEFAULT_PIECES
from lmforge.tokenize.units import UNITS, Tokenizer, make_tokenizer


class _JoinedTokens(TextFunction):
    """A function from spoken form to a given tokenizer's tokens, with spaces between them."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def _rewrite(self, texts: list[str]) -> list[str]:
        return [" ".join(self._tokenizer.tokenize(text)) for text in texts]


class TextTokenizer(_JoinedTokens):
    """A function from spoken form to its tokens, with spaces between them.

    Args:
        units: "char", "word" or "subword".
        locale: "yue-HK", "cmn-CN" or "en-US".
        words: For word units, a list of words and counts that replaces the locale's.
        model: For subword units, a recogniser's SentencePiece model.

    Raises:
        UserError: If the arguments do not go together, or a file cannot be read.
    """

    def __init__(
        self,
        units: str = "char",
        locale: str = DEFAULT_LOCALE,
        *,
        words: Location | None = None,
        model: Location | None = None,
    ) -> None:
        _check_arguments(units, words, model)
        if units == "subword" and not model:
            remedy = "give TextTokenizer a SentencePiece " + option("model")
            raise UserError("subwords cannot be learned from one string; " + remedy)
        chosen = get_locale(locale)
        word_counts = None
        if words:
            from lmforge.normalize.word_list import read_words  # late, as it loads the normaliser

            word_counts = read_words(words, chosen)
        super().__init__(make_tokenizer(units, chosen, words=word_counts, subword_model=model))


_load_tokenizer = cache(TextTokenizer)


def tokenize_text(
    text: str | None, units: str = "char", locale: str = DEFAULT_LOCALE
) -> str | None:
    """Return spoken form as "char" or "word" tokens between spaces, or None if it is blank.

    `TextTokenizer` takes your own words or subwords.
    """
    return _load_tokenizer(units, locale)(text)


def tokenize(
    paths: Paths,
    units: str = "char",
    locale: str = DEFAULT_LOCALE,
    *,
    words: Location | None = None,
    model: Location | None = None,
    pieces: int | None = None,
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> Iterator[str]:
    """Return an iterator over the tokens of each record in the files.

    Args:
        paths: Files of spoken form, or None for standard input.
        units: "char", "word" or "subword".
        locale: "yue-HK", "cmn-CN" or "en-US".
        words: For word units, a list of words and counts that replaces the locale's.
        model: For subword units, a recogniser's SentencePiece model.
        pieces: With no model, the most subwords to learn from the files themselves.
        options: How to read the files: their format, encoding and columns.
        drops: A counter to which unusable records are added, by reason.

    Returns:
        One line for each record: its tokens between spaces, then a tab and any count.

    Raises:
        UserError: If the arguments do not go together, or a file cannot be read.
    """
    _check_arguments(units, words, model, pieces)
    batches = read_text_batches(paths, options, drops, "tokenize_text")
    if units != "subword" or model:
        function = TextTokenizer(units, locale, words=words, model=model)
        return rewrite_records(batches, function, drops)
    chosen = get_locale(locale)
    loaded = list(batches)
    records = (record for batch in loaded for record in batch)
    sample = ((text, COUNT_SCALE if count is None else count) for text, count in records)
    size = DEFAULT_PIECES if pieces is None else pieces
    learned = make_tokenizer(units, chosen, subword_size=size, sample=sample)
    return rewrite_records(loaded, _JoinedTokens(learned), drops)


def _check_arguments(
    units: str, words: Location | None, model: Location | None, pieces: int | None = None
) -> None:
    if units not in UNITS:
        raise UserError(f"there are no units {units!r}; use char, word or subword")
    if words and units != "word":
        raise UserError("a word list is for word units; add " + option("units", "word"))
    if (model or pieces is not None) and units != "subword":
        problem = option("model") + " and " + option("pieces") + " are for subword units"
        raise UserError(problem + "; add " + option("units", "subword"))
    if model and pieces is not None:
        remedy = "give " + option("model") + " or " + option("pieces")
        raise UserError("a model has its pieces already; " + remedy)
