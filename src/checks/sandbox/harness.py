"""Runs inside the sandbox: sets its limits, runs one program and reports how it ended.

Standard output is a socket, from which the job is read. Reports start with the job's random
mark, so nothing that a program prints is taken for one, and an early exit leaves none.
"""

import json
import os
import random
import resource
from os import _exit, write


def main() -> None:
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    with open(1, "rb", closefd=False) as channel:
        job = json.load(channel)
    for kind, soft, hard in [
        (resource.RLIMIT_CPU, job["seconds"], job["seconds"] + 1),
        (resource.RLIMIT_AS, job["memory"], job["memory"]),
        (resource.RLIMIT_NOFILE, 64, 64),
        (resource.RLIMIT_CORE, 0, 0),
    ]:
        resource.setrlimit(kind, (soft, hard))
    # Some tests draw their cases at random.
    random.seed(0)

    write(1, job["mark"].encode())
    failure = ""
    try:
        exec(job["program"], {})
    except BaseException as error:
        failure = f"{type(error).__name__}: {error}"[:200].removesuffix(": ")
    report = f"failed {failure}" if failure else "passed"
    write(1, (job["mark"] + report).encode(errors="replace"))
    _exit(0)


main()
