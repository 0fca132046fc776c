"""The type of a word that is quoted from text which may be private."""

from typing import Any


class Quoted(str):
    """A word from a log or a test set, which a report shows only if enough people typed it.

    `lmforge.report.privacy` finds every value of this type in a report, wherever it stands.
    """

    __slots__ = ()

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema  # most commands start without pydantic

        return core_schema.no_info_after_validator_function(cls, handler(str))
