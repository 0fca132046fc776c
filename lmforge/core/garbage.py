"""Keep Python's garbage collector from scanning the large tables again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# New objects between collections. At Python's own 700, a small build spends a third of its time
# looking for cycles in dictionaries and lexicons, which have none.
COLLECTION_INTERVAL = 1_000_000


@contextmanager
def collect_rarely() -> Iterator[None]:
    """Run a block or a decorated function with few collections, then restore the thresholds."""
    before = gc.get_threshold()
    gc.set_threshold(max(COLLECTION_INTERVAL, before[0]))
    try:
        yield
    finally:
        gc.set_threshold(*before)
