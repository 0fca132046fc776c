"""Run Kaldi's programs, alone or in pipes, with no shell.

Kaldi reads a file name that holds `|` as a command. So the programs run inside a work folder, and
are given only relative names that lmforge chose: never a user's path, clip id or word.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lmforge.core.cache import open_expiring_folder
from lmforge.core.cpu_time import wait_for_child
from lmforge.core.errors import MissingDependency, UserError
from lmforge.core.threads import map_in_parallel

JOB = "JOB"  # in a command, stands for the number of the job, as in Kaldi's recipes

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_INSTALL = (
    "install Kaldi with `micromamba create -p ~/kaldi -c conda-forge 'kaldi=*=cpu*'`, "
    "and add ~/kaldi/bin to the end of PATH"
)


def find_program(name: str = "gmm-latgen-faster") -> str:
    """Return the path of one of Kaldi's programs, or raise MissingDependency."""
    path = shutil.which(name)
    if path is None:
        raise MissingDependency(f"a GMM-HMM needs Kaldi's {name}; {_INSTALL}")
    return str(Path(path).absolute())


@dataclass(frozen=True)
class Runner:
    """Runs pipes of Kaldi's programs in one folder. A command is a name and arguments, by spaces.

    Attributes:
        folder: The programs' working folder.
        jobs: The number of shares that the utterances are dealt into.
    """

    folder: Path
    jobs: int = 1

    def run(self, *commands: str, stdin: Iterable[bytes] = (), output: str | None = None) -> bytes:
        """Run a pipe, and return what it prints, unless that goes to the file `output`.

        Raises:
            UserError: A program is missing, or has failed. The message names its log.
        """
        with (
            (self.folder / output).open("wb") if output else tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as log,
        ):
            statuses = self._run_pipe(commands, stdin, stdout, log)
            if any(statuses):
                raise _describe_failure(commands, statuses, log)
            stdout.seek(0)
            return b"" if output else stdout.read()

    def run_jobs(
        self,
        *commands: str,
        stdin: Callable[[int], Iterable[bytes]] = lambda _: (),
        output: str | None = None,
    ) -> bytes:
        """Run a pipe for each job at once, with its number for JOB, and join what they print."""

        def run_job(job: int) -> bytes:
            numbered = (command.replace(JOB, str(job)) for command in commands)
            file = output and output.replace(JOB, str(job))
            return self.run(*numbered, stdin=stdin(job), output=file)

        return b"".join(map_in_parallel(run_job, range(self.jobs)))

    def list_jobs(self, name: str) -> str:
        """Return a file's name for every job, as the arguments of a command."""
        return " ".join(name.replace(JOB, str(job)) for job in range(self.jobs))

    def copy(self, source: Path | str, name: str) -> None:
        """Copy a file, given its path from the working folder, into that folder."""
        shutil.copyfile(self.folder / source, self.folder / name)

    def _run_pipe(
        self, commands: Sequence[str], stdin: Iterable[bytes], stdout: IO[bytes], log: IO[bytes]
    ) -> list[int]:
        """Return the exit status of each command."""
        processes: list[subprocess.Popen[bytes]] = []
        try:
            for position, command in enumerate(commands, 1):
                name, *arguments = command.split()
                source = processes[-1].stdout if processes else None
                process = subprocess.Popen(
                    [find_program(name), *arguments],
                    stdin=source or subprocess.PIPE,
                    stdout=stdout if position == len(commands) else subprocess.PIPE,
                    stderr=log,
                    cwd=self.folder,
                    env=os.environ | _ONE_THREAD,
                )
                processes.append(process)
                if source:
                    source.close()  # or its writer would never learn that the reader has died
            assert processes[0].stdin
            with suppress(BrokenPipeError), processes[0].stdin as pipe:
                pipe.writelines(stdin)
            return [wait_for_child(process) for process in processes]
        finally:
            for process in processes:
                process.kill()
                process.wait()


def _describe_failure(
    commands: Sequence[str], statuses: Sequence[int], log: IO[bytes]
) -> UserError:
    """Keep the log of a failed pipe, and return an error that names the program at fault."""
    failed = [pair for pair in zip(commands, statuses, strict=True) if pair[1]]
    # A broken pipe only shows that a later program has failed.
    command, status = min(failed, key=lambda pair: pair[1] == -signal.SIGPIPE)
    name = command.split()[0]
    folder = open_expiring_folder("kaldi-logs")
    with tempfile.NamedTemporaryFile(
        dir=folder, prefix=f"{name}-", suffix=".log", delete=False
    ) as kept:
        log.seek(0)
        shutil.copyfileobj(log, kept)
    how = "was killed, perhaps for want of memory" if status == -signal.SIGKILL else "failed"
    return UserError(f"Kaldi's {name} {how}; its log is {kept.name}")
