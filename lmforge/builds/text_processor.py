"""A build's text processor: raw text to the tokens that its model was trained on."""

import json
from dataclasses import dataclass

from lmforge.core.drops import Dropped
from lmforge.core.locale import get_locale
from lmforge.grammars.tables import Addition
from lmforge.normalize.normalizer import Normalizer
from lmforge.tokenize.encoder import TextEncoder
from lmforge.tokenize.units import Tokenizer


@dataclass(frozen=True)
class TextProcessor:
    """The normaliser and the encoder of a build's first pass."""

    normalizer: Normalizer
    units: TextEncoder

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer, which alone does not split words that are outside the vocabulary."""
        return self.units.tokenizer

    def spoken(self, line: str) -> str | Dropped:
        """Return a raw line's spoken form, or why it has none."""
        return self.normalizer.spoken(line)

    def tokens(self, line: str) -> list[str] | Dropped:
        """Return the model's tokens for a raw line, or why it has none."""
        spoken = self.spoken(line)
        return spoken if isinstance(spoken, Dropped) else self.units.tokens(spoken)


def format_normalizer(normalizer: Normalizer) -> str:
    """Return the text of a build's text/normalizer.json."""
    tables = {
        "exceptions": normalizer.exceptions,
        "url_words": normalizer.url_words,
        "additions": normalizer.additions,
    }
    return json.dumps({"locale": normalizer.locale.name, **tables}, ensure_ascii=False)


def parse_normalizer(text: str) -> Normalizer:
    """Return the normaliser that `format_normalizer` wrote."""
    fields = json.loads(text)
    return Normalizer(
        get_locale(fields["locale"]),
        tuple(map(tuple, fields["exceptions"])),
        tuple(map(tuple, fields["url_words"])),
        tuple(Addition(*cells) for cells in fields.get("additions", ())),  # 0.1.0 stored none
    )
