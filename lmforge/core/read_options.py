"""The input options, which every command and every recipe source share."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Columns are names, or numbers from 1. With no format, the file's extension decides."""

    column: str | int | None = None
    count_column: str | int | None = None
    encoding: str = "utf-8"
    format: str | None = None
    user_column: str | int | None = None
    date_column: str | int | None = None
    date_format: str | None = None

    @property
    def columns(self) -> tuple[str | int | None, ...]:
        return self.column, self.count_column, self.user_column, self.date_column

    @property
    def given(self) -> dict[str, object]:
        """As the keys of a recipe."""
        return {key: value for key, value in asdict(self).items() if value is not None}


PLAIN = ReadOptions()
