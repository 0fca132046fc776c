"""SeaweedFS as an S3 server on loopback, for tests and checks."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from pyarrow import fs

from tools.daemons import HOST, run_daemon, wait_for_port

BUCKET = "lmforge"
_KEYS = {"accessKey": "loopback", "secretKey": "not-a-secret"}
_SERVICES = ("master", "volume", "filer", "s3")


@contextmanager
def run_object_store(weed: Path, folder: Path) -> Iterator[None]:
    """Start a server with an empty BUCKET, and meanwhile point the AWS_ variables at it.

    Args:
        weed: SeaweedFS's program.
        folder: Where it keeps its files.
    """
    names = [f"{service}.{port}" for service in _SERVICES for port in ("port", "port.grpc")]
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in names]
        ports = {name: each.getsockname()[1] for name, each in zip(names, sockets, strict=True)}
    user = {"name": "lmforge", "credentials": [_KEYS], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    options = ports | {
        "ip": HOST,
        "ip.bind": HOST,
        "dir": ".",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 64,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "users.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    environment = {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{ports['s3.port']}",
        "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{ports['s3.port']}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": _KEYS["accessKey"],
        "AWS_SECRET_ACCESS_KEY": _KEYS["secretKey"],
        "AWS_EC2_METADATA_DISABLED": "true",  # so that no client looks for keys elsewhere
    }
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    with run_daemon(command, folder, environment), mock.patch.dict(os.environ, environment):
        wait_for_port(ports["s3.port"], folder)
        store = fs.S3FileSystem(
            endpoint_override=environment["AWS_ENDPOINT_URL"],
            region=environment["AWS_REGION"],
            allow_bucket_creation=True,
        )
        store.create_dir(BUCKET)
        yield
