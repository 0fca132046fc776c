"""The tables that ship with the lexicon."""

import gzip
from importlib.resources import files

from lmforge.core.locale import Locale

TABLES = files("lmforge.lexicon") / "data"


def read_table(name: str) -> list[list[str]]:
    """Return the rows of a shipped tab-separated table, less its comments.

    Args:
        name: A file in this package's data folder. It is gzipped if it ends in .gz.
    """
    content = (TABLES / name).read_bytes()
    text = (gzip.decompress(content) if name.endswith(".gz") else content).decode()
    return [line.split("\t") for line in text.splitlines() if not line.startswith("#")]


def read_locale_table(locale: Locale, name: str) -> list[list[str]]:
    """Return the rows of a table of the locale's romanisation, or none if it has no romanisation.

    Args:
        locale: Its romanisation opens the file's name.
        name: The rest of that name, such as "finals.tsv".
    """
    return read_table(f"{locale.romanization}_{name}") if locale.romanization else []
