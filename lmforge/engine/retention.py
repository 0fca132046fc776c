"""Delete the stages that no recipe needs any more, so that daily builds do not fill a disk.

Each recipe has a list, beside the stages, of those that its last build used. Only a stage that was
once on such a list is ever deleted, so a work folder may hold other things too.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress

from lmforge.core.cache import KEPT_SECONDS
from lmforge.io.stores import delete_entries, list_folder, read_bytes, write_json

_LIST_NAME = re.compile(r"recipe-[0-9a-f]{20}\.json")


@contextmanager
def retain_stages(folder: str, recipe: str, used: Set[str]) -> Iterator[None]:
    """Run a build, list the stages that it used, and on success delete those that it has replaced.

    The stages of any recipe that has not been built for KEPT_SECONDS go too. A stage stays while
    any other recipe lists it.

    Args:
        folder: The path or URI of the stages.
        recipe: Text that is the same for every build of one recipe.
        used: The names of the stages that the build has used so far. It grows meanwhile.
    """
    own = f"recipe-{hashlib.sha256(recipe.encode()).hexdigest()[:20]}.json"
    try:
        yield
    except BaseException:
        with suppress(OSError):  # the build's own error matters more
            if used:
                write_json(f"{folder}/{own}", sorted({*used, *_read_list(folder, own)}))
        raise

    needed = {*used, own}
    replaced = set(_read_list(folder, own))
    for name, entry in list_folder(folder).items():
        if name == own or not _LIST_NAME.fullmatch(name):
            continue
        if time.time() - entry.mtime.timestamp() > KEPT_SECONDS:
            replaced.update([name, *_read_list(folder, name)])
        else:
            needed.update(_read_list(folder, name))
    delete_entries(folder, sorted(replaced - needed))
    write_json(f"{folder}/{own}", sorted(used))


def _read_list(folder: str, name: str) -> list[str]:
    try:
        return list(json.loads(read_bytes(f"{folder}/{name}")))
    except (FileNotFoundError, ValueError, TypeError):
        return []
