"""Tell paths from URIs."""

import re
from pathlib import Path

Location = str | Path  # a path, or a URI such as s3://bucket/logs

# pathlib leaves one slash after a scheme, and commands take their arguments as paths.
_URI = re.compile(r"(\w[\w+.-]*(?=://)|s3a?|gs|file)://?(.*)", re.DOTALL)


def is_uri(location: Location) -> bool:
    """Return whether the location has a scheme, such as s3://."""
    return bool(_URI.match(str(location)))


def format_location(location: Location) -> str:
    """Return a path or URI as it was typed, though it has been through pathlib."""
    uri = _URI.match(str(location))
    if not uri or "://" in str(location):
        return str(location)
    return f"file:///{uri[2]}" if uri[1] == "file" else f"{uri[1]}://{uri[2]}"
