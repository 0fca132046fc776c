"""Write a build's phrases as a recogniser writes text: in its script, and in its case."""

import re
from collections.abc import Collection

from lmforge.core.han import HAN, is_han, join_words, split_mixed_tokens
from lmforge.core.locale import LOCALES, Locale
from lmforge.export.options import ExportOptions
from lmforge.graph.tokens.han import HanTokenMapper
from lmforge.graph.tokens.latin import LatinTokenMapper
from lmforge.graph.tokens.token_table import read_token_table
from lmforge.normalize.script.convert import convert_each
from lmforge.tokenize.pieces import WORD_START

_HAN_RUN = re.compile(f"[{HAN}]+")


class PhraseWriter:
    """Writes phrases for one recogniser.

    Attributes:
        script: The script that the options name, or else that of their tokens, or the locale's.

    Raises:
        UserError: The options' token file is malformed.
    """

    def __init__(self, locale: Locale, options: ExportOptions) -> None:
        self._mappers = None
        script = locale.script
        if options.tokens:
            table = read_token_table(options.tokens, locale, options.bpe_model)
            tokens = table.graph_tokens[1:]
            han = HanTokenMapper(set(tokens), locale)
            self._mappers = han, LatinTokenMapper(tokens, table.bpe_model, bilingual=bool(han))
            script = han.script
        self.script = options.script or script
        self._script_locale = next(other for other in LOCALES if other.script == self.script)

    def convert(self, text: str) -> str:
        """Return the text with its Han characters in the recogniser's script."""
        return self.convert_each([text])[0]

    def convert_each(self, texts: Collection[str]) -> list[str]:
        """Return what `convert` does for each text, many times faster than a loop would."""
        runs = [run for text in texts for run in _HAN_RUN.findall(text)]
        converted = iter(convert_each(runs, self._script_locale))
        return [_HAN_RUN.sub(lambda _: next(converted), text) for text in texts]

    def spell(self, spoken: str) -> str | None:
        """Return spoken form as the recogniser's tokens spell it, or None if they cannot."""
        if self._mappers is None:
            return self.convert(spoken)
        han, latin = self._mappers
        words = []
        converted = split_mixed_tokens(self.convert(spoken))
        for word, usual in zip(split_mixed_tokens(spoken), converted, strict=True):
            ways = han.character(word) if is_han(word) else latin.word(word)
            if not ways:
                return None
            best = min(ways, key=lambda way: (-ways[way], way))
            if not is_han(word):
                words.append("".join(best).strip(f"{WORD_START} |").removesuffix("<space>"))
            elif (usual,) in ways or len(best) > 1:  # several tokens are the character's bytes
                words.append(usual)
            else:
                words.append(best[0].removeprefix(WORD_START))
        return join_words(words)
