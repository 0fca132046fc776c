"""How a log's users write each query and phrase."""

from dataclasses import dataclass, field
from functools import cached_property

START = "\x02"
END = "\x03"


@dataclass(frozen=True)
class WrittenForms:
    queries: dict[str, str] = field(default_factory=dict)
    phrases: dict[str, str] = field(default_factory=dict)

    @cached_property
    def prefixes(self) -> frozenset[str]:
        return frozenset(p[:n] for p in self.phrases for n in range(1, len(p) + 1))
