"""The inverse text normalisation API: spoken form to written form."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from lmforge.api._text.function import TextFunction
from lmforge.api._text.lines import Paths, read_text_batches, rewrite_records
from lmforge.builds.folder import BuildDir
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import UserError, option
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.io.files import Location
from lmforge.normalize.additions import read_additions
from lmforge.normalize.normalizer import MAX_LENGTH


class TextDenormalizer(TextFunction):
    """A function from spoken form to written form: 十二個八 becomes $12.8.

    Whatever is not spoken form stays as it is, and so does the script. A string of over 100,000
    characters is dropped.

    Args:
        locale: "yue-HK", "cmn-CN" or "en-US". By default the build's, or else "yue-HK".
        build: A build, whose log then decides how each query, number and name is written.
        additions: A folder of additions to the grammars' word lists. A build has its own.

    Raises:
        UserError: If the locale is unknown or not the build's, both a build and additions are
            given, or either cannot be read.
    """

    def __init__(
        self,
        locale: str | None = None,
        *,
        build: Path | str | None = None,
        additions: Location | None = None,
    ) -> None:
        chosen = get_locale(locale or DEFAULT_LOCALE)
        if build is None:
            self._denormalizer = Denormalizer(chosen, read_additions(additions, chosen))
            return
        if additions is not None:
            problem = "a build has the additions of its recipe; drop "
            raise UserError(problem + option("additions") + " or " + option("build"))
        self._denormalizer = BuildDir(build).denormalizer
        own = self._denormalizer.locale
        if locale and chosen != own:
            raise UserError(f"this build is for {own.name}; drop " + option("locale"), build)

    def _rewrite(self, texts: list[str]) -> Sequence[str | Dropped]:
        write = self._denormalizer.written
        return [Dropped("too long") if len(text) > MAX_LENGTH else write(text) for text in texts]


_load_denormalizer = cache(TextDenormalizer)


def denormalize_text(text: str | None, locale: str = DEFAULT_LOCALE) -> str | None:
    """Return a string's written form by the grammar alone: 九六零巴士 is 960巴士.

    `TextDenormalizer` has more options, such as a build.
    """
    return _load_denormalizer(locale)(text)


def denormalize(
    paths: Paths,
    locale: str | None = None,
    *,
    options: ReadOptions = PLAIN,
    build: Path | str | None = None,
    additions: Location | None = None,
    drops: Drops | None = None,
) -> Iterator[str]:
    """Return an iterator over the written form of each record in the files.

    Args:
        paths: The files, or None for standard input.
        locale: "yue-HK", "cmn-CN" or "en-US". By default the build's, or else "yue-HK".
        options: How to read the files: their format, encoding and columns.
        build: A build, whose log then decides how each query, number and name is written.
        additions: A folder of additions to the grammars' word lists. A build has its own.
        drops: A counter to which dropped records are added, by reason.

    Returns:
        One line for each record, which is empty if the record was dropped. If the records have
        counts, a tab and the count follow.

    Raises:
        UserError: If the arguments do not go together, or a file or the build cannot be read.
    """
    function = TextDenormalizer(locale, build=build, additions=additions)
    batches = read_text_batches(paths, options, drops, "denormalize_text")
    return rewrite_records(batches, function, drops)
