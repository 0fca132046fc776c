"""The one file system layer: paths and URIs, for inputs, stages and outputs, through Arrow.

A name in a URI stands as it is, with no percent-encoding, as the AWS command line and Hadoop take
it. S3 gets its endpoint, region and keys from the usual AWS settings of each process.
"""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from lmforge.core.errors import UserError
from lmforge.core.forks import forbid_forks
from lmforge.core.locations import Location, format_location, is_uri

_S3_SCHEMES = ("s3", "s3a")
_AWS_ERROR = re.compile(r"AWS Error (\w+)")
_REFUSED = "the store refused access; check the keys, such as AWS_ACCESS_KEY_ID, and their rights"
_NO_BUCKET = "there is no such bucket; check its name, or make it first"
_AWS_PROBLEMS = {
    "ACCESS_DENIED": _REFUSED,
    "INVALID_ACCESS_KEY_ID": _REFUSED,
    "SIGNATURE_DOES_NOT_MATCH": _REFUSED,
    "NO_SUCH_BUCKET": _NO_BUCKET,
    "NETWORK_CONNECTION": "the store cannot be reached; check AWS_ENDPOINT_URL and the network",
}


def open_file_system(location: Location) -> tuple[Any, str]:
    """Return Arrow's file system for a path or URI, and the location's path within it.

    Raises:
        UserError: Arrow has no file system for the URI.
    """
    from pyarrow import fs  # slow to import

    if not is_uri(location):
        return fs.LocalFileSystem(), str(Path(location).absolute())
    forbid_forks()  # a store's client has connections and threads of its own
    scheme, _, rest = format_location(location).partition("://")
    authority, _, path = rest.partition("/")
    try:
        if scheme.lower() in _S3_SCHEMES and authority:
            settings = tuple(sorted(each for each in os.environ.items() if "AWS_" in each[0]))
            system, root = _open_bucket(authority, settings)
        else:
            system, root = _open_root(f"{scheme}://{authority}/")
    except ValueError as error:
        raise UserError(f"this URI cannot be opened ({error})", format_location(location)) from None
    return system, "/".join([root.rstrip("/"), *filter(None, path.split("/"))]) or "/"


@cache
def _open_bucket(bucket: str, settings: tuple[tuple[str, str], ...]) -> tuple[Any, str]:
    from pyarrow import fs

    given = dict(settings)
    endpoint = given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL")
    if not endpoint:  # Amazon's own, which says where the bucket is
        return _open_root(f"s3://{bucket}/")
    region = given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION") or "us-east-1"
    return fs.S3FileSystem(endpoint_override=endpoint, region=region), bucket


@cache
def _open_root(uri: str) -> tuple[Any, str]:
    from pyarrow import fs

    system, root = fs.FileSystem.from_uri(uri)
    return system, root


@contextmanager
def explain_store_errors(location: Location) -> Iterator[None]:
    """Turn S3's refusals within the block into a UserError that says what to mend."""
    try:
        yield
    except OSError as error:
        code = _AWS_ERROR.search(str(error))
        if not code or code[1] not in _AWS_PROBLEMS:
            raise
        raise UserError(_AWS_PROBLEMS[code[1]], format_location(location)) from None


def check_bucket(location: Location) -> None:
    """Raise UserError if the location is in an S3 bucket that is missing or refuses access."""
    with explain_store_errors(location):
        system, path = open_file_system(location)
        if system.type_name != "s3" or system.get_file_info(path).type.name != "NotFound":
            return
    with suppress(OSError):  # keys may be for one prefix, and have no right to ask
        if system.get_file_info(path.partition("/")[0]).type.name == "NotFound":
            raise UserError(_NO_BUCKET, format_location(location))


def is_within(location: Location, folder: Location) -> bool:
    """Return whether a path or URI is this folder, or lies inside it."""

    def resolve(place: Location) -> Path:
        system, path = open_file_system(place)
        return (
            Path(path).resolve()
            if system.type_name == "local"
            else Path(system.type_name, path.lstrip("/"))
        )

    return resolve(location).is_relative_to(resolve(folder))


def make_folder(location: str) -> None:
    """Make a folder and its parents. S3 has only keys, and needs none."""
    system, path = open_file_system(location)
    if system.type_name != "s3":
        system.create_dir(path)


def read_bytes(location: str) -> bytes:
    """Return all of a file."""
    system, path = open_file_system(location)
    with explain_store_errors(location), system.open_input_file(path) as file:
        return bytes(file.read())


@contextmanager
def open_output(location: Location) -> Iterator[Any]:
    """Open a new file for bytes, in a folder that exists. In an object store it appears whole."""
    system, path = open_file_system(location)
    with explain_store_errors(location), system.open_output_stream(path, compression=None) as file:
        yield file


def write_bytes(location: str, content: bytes) -> None:
    """Write a whole file."""
    with open_output(location) as file:
        file.write(content)


def write_json(location: str, value: object) -> None:
    """Write a small JSON file. One that is cut short does not parse, and so counts as missing."""
    write_bytes(location, json.dumps(value, indent=1).encode())


def list_folder(location: str) -> dict[str, Any]:
    """Return Arrow's FileInfo for each name in a folder. A missing folder holds nothing."""
    from pyarrow.fs import FileSelector

    system, path = open_file_system(location)
    with explain_store_errors(location):
        entries = system.get_file_info(FileSelector(path, allow_not_found=True))
    return {entry.base_name: entry for entry in entries}


def delete_entries(folder: str, names: Collection[str]) -> None:
    """Delete those of the named files and folders that a folder holds."""
    system, _ = open_file_system(folder)
    entries = list_folder(folder) if names else {}
    for name in entries.keys() & names:
        delete = system.delete_file if entries[name].is_file else system.delete_dir
        with explain_store_errors(folder), suppress(FileNotFoundError):  # by another build
            delete(entries[name].path)
