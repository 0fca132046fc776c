"""The table of how a log's users write each query and phrase, which a build stores."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

END = "\x03"  # closes a phrase that ends its query, as the 2 of a sequel does


@dataclass(frozen=True)
class WrittenForms:
    """The written form of whole queries and of phrases, by their spoken form."""

    queries: Mapping[str, str] = field(default_factory=dict)
    phrases: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def prefixes(self) -> frozenset[str]:
        """Every beginning of a phrase's spoken form."""
        return frozenset(said[: end + 1] for said in self.phrases for end in range(len(said)))

    def format(self) -> str:
        """Return the text of a build's text/written.json."""
        tables = {"queries": self.queries, "phrases": self.phrases}
        return json.dumps(tables, ensure_ascii=False, sort_keys=True)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the forms that `format` wrote."""
        tables = json.loads(text)
        return cls(dict(tables["queries"]), dict(tables["phrases"]))
