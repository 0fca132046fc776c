"""The input options, which every command and every recipe source share."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file of text. Columns are headings, or numbers from 1.

    Attributes:
        column: The text. A table of one column needs none.
        count_column: How often each record occurred.
        encoding: A web label, such as "big5-hkscs". A byte-order mark overrides it.
        format: "text", "tsv", "csv", "json", "jsonl", "parquet" or "xlsx". By default the
            extension decides.
        user_column: Who typed each record. By default a build finds it by its heading.
        date_column: When each record was typed. By default a build finds it by its heading.
        date_format: The dates' `strptime` layout, if it is not a usual one.
    """

    column: str | int | None = None
    count_column: str | int | None = None
    encoding: str = "utf-8"
    format: str | None = None
    user_column: str | int | None = None
    date_column: str | int | None = None
    date_format: str | None = None

    @property
    def columns(self) -> tuple[str | int | None, ...]:
        """The text, count, user and date columns, in that order."""
        return self.column, self.count_column, self.user_column, self.date_column

    @property
    def given(self) -> dict[str, object]:
        """The options that are set, as the keys of a recipe's source."""
        return {key: value for key, value in asdict(self).items() if value is not None}


PLAIN = ReadOptions()
