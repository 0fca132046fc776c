"""Broadcast values by way of files, which needs nothing of an engine but a shared folder."""

import hashlib
import pickle
import uuid
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

from lmforge.core.errors import ArtifactError
from lmforge.io.stores import read_bytes, write_bytes

T = TypeVar("T")

_KEPT_VALUES = 4  # in each worker; no step uses more at once


@dataclass(frozen=True)
class FileBroadcast(Generic[T]):
    """A `Broadcast` that threads share. Pickling it writes the value to `folder`, once."""

    value: T
    folder: str

    def __reduce__(self) -> tuple[type, tuple[str, bytes]]:
        return _ReceivedBroadcast, self._file

    @cached_property
    def _file(self) -> tuple[str, bytes]:
        location = f"{self.folder}/{uuid.uuid4().hex}"
        content = pickle.dumps(self.value)
        write_bytes(location, content)
        return location, hashlib.sha256(content).digest()


@dataclass(frozen=True)
class _ReceivedBroadcast:
    location: str
    digest: bytes

    @property
    def value(self) -> object:
        return _load(self.location, self.digest)


@lru_cache(_KEPT_VALUES)
def _load(location: str, digest: bytes) -> object:
    content = read_bytes(location)
    # Unpickling runs code, and others may be able to write to a cluster's folder.
    if hashlib.sha256(content).digest() != digest:
        raise ArtifactError("this was changed while the build ran; run it again", location)
    return pickle.loads(content)
