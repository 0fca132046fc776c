"""Readers of the word lists in lists/: TSV with a header row, and comments that start with "# "."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lmforge.core.errors import InputError

FOLDER = Path(__file__).parent

# Costs are natural logs. Beside the usual reading, which is free, one that is said sometimes gets
# about a quarter of the weight, and one that is said rarely about a twelfth.
SOMETIMES = 1.0
RARELY = 2.4


class Addition(NamedTuple):
    """One cell that a user adds to a word list.

    Attributes:
        list_name: The list, such as "units".
        form: One written form or cue word, in lower case.
        column: "label" for a cue word, or else the heading of a column of readings.
        value: The label, or the readings with | between them.
    """

    list_name: str
    form: str
    column: str
    value: str


Additions = tuple[Addition, ...]


def list_added_forms(additions: Additions, name: str) -> frozenset[str]:
    """Return the forms that a user has added to one list."""
    return frozenset(added.form for added in additions if added.list_name == name)


@cache
def read_list(name: str) -> list[dict[str, str]]:
    """Return the rows of a word list, as cells by heading. Cells left off a row's end are empty.

    Args:
        name: The list's file in lists/, without `.tsv`.

    Raises:
        InputError: If a row has one cell, or more cells than the header.
    """
    path = FOLDER / "lists" / f"{name}.tsv"
    header: list[str] = []
    parsed = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if not line.strip() or line.startswith("# "):
            continue
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        if not header:
            header = cells
        elif not 2 <= len(cells) <= len(header):
            raise InputError(f"expected {', '.join(header)}, with tabs between", str(path), number)
        else:
            parsed.append(dict.fromkeys(header, "") | dict(zip(header, cells, strict=False)))
    return parsed


def list_written_forms(name: str) -> frozenset[str]:
    """Return every form in the `written` column of a word list."""
    return frozenset(form for row in read_list(name) for form in row["written"].split())


def list_alternatives(cell: str) -> Iterator[tuple[str, float]]:
    """Yield each reading in a cell such as 公斤|千克 with its cost, which rises with its rank."""
    for rank, reading in enumerate(filter(None, cell.split("|"))):
        yield reading.strip(), rank * SOMETIMES


@cache
def read_word_sets(name: str) -> dict[str, frozenset[str]]:
    """Return the words under each label, for a list with the columns `label` and `words`.

    A label may have several rows.
    """
    sets: dict[str, frozenset[str]] = {}
    for row in read_list(name):
        sets[row["label"]] = sets.get(row["label"], frozenset()).union(row["words"].split())
    return sets
