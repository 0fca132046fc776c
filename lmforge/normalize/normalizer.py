"""Written form to spoken form."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from lmforge.core.batch import Dropped
from lmforge.core.han import HAN, join_words
from lmforge.core.locale import Locale
from lmforge.normalize.clean import clean
from lmforge.normalize.personal import personal_data
from lmforge.normalize.script import convert

MAX_LENGTH = 100_000


class Reading(NamedTuple):
    text: str
    weight: float


@dataclass(frozen=True)
class Normalizer:
    locale: Locale
    exceptions: tuple[tuple[str, str], ...] = ()
    url_words: tuple[tuple[str, int], ...] = ()

    def written(self, line: str) -> str:
        return convert(clean(line), self.locale)

    def screen(self, written: str) -> Dropped | None:
        if len(written) > MAX_LENGTH:
            return Dropped("too long")
        return Dropped(kind) if (kind := personal_data(written)) else None

    def readings(self, written: str, n: int = 1) -> list[Reading] | Dropped:
        text = written.lower().translate(str.maketrans("0123456789", "零一二三四五六七八九"))
        words = re.findall(f"[{HAN}]+|[a-z]+(?:'[a-z]+)*", text)
        return [Reading(join_words(words), 1.0)] if words else Dropped("nothing to say")

    def spoken(self, line: str) -> str | Dropped:
        written = self.written(line)
        readings = self.screen(written) or self.readings(written)
        return readings if isinstance(readings, Dropped) else readings[0].text
