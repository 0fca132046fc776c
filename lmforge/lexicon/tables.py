"""The tables that ship with the lexicon."""

import gzip
from importlib.resources import files

TABLES = files("lmforge.lexicon") / "data"


def read_table(name: str) -> list[list[str]]:
    """Return the rows of a shipped tab-separated table, less its comments.

    Args:
        name: A file in this package's data folder. It is gzipped if it ends in .gz.
    """
    content = (TABLES / name).read_bytes()
    text = (gzip.decompress(content) if name.endswith(".gz") else content).decode()
    return [line.split("\t") for line in text.splitlines() if not line.startswith("#")]
