"""Runs the lab's processes, and ends them when its parent is gone, however that died.

It reads one JSON line per process to start (or restart) and stops at the end of its input.
It is run by path, with the standard library only, in the lab's folder.
"""

import ctypes
import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

PR_SET_PDEATHSIG = 1
FOLDER_PREFIX = "kubevet-lab-"


def main() -> None:
    folder = Path.cwd()
    if not folder.name.startswith(FOLDER_PREFIX):
        sys.exit(f"{folder} is not a lab's folder, and the supervisor removes the one it runs in.")
    prctl = getattr(ctypes.CDLL(None), "prctl", None)
    children: dict[str, subprocess.Popen[bytes]] = {}

    def follow_parent() -> None:
        # This kills the child even if the supervisor gets SIGKILL. It follows the spawning thread,
        # which is the main one.
        if prctl:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def report_exit(name: str, child: subprocess.Popen[bytes]) -> None:
        child.wait()
        if children.get(name) is child:
            Path(f"{name}.exited").touch()

    def stop(name: str) -> None:
        # Not SIGTERM: with a watch open the API server takes over a minute, and nothing is kept.
        if child := children.pop(name, None):
            child.kill()
            child.wait()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        for line in sys.stdin:
            name, argv, env = json.loads(line)
            stop(name)
            Path(f"{name}.exited").unlink(missing_ok=True)
            # Unbuffered, since the lab reads the log as soon as the mark of an exit appears.
            with Path(f"{name}.log").open("ab", buffering=0) as log:
                try:
                    children[name] = subprocess.Popen(
                        argv,
                        env=env,
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        preexec_fn=follow_parent,
                    )
                except OSError as error:
                    log.write(str(error).encode())
                    Path(f"{name}.exited").touch()
                    continue
            threading.Thread(target=report_exit, args=(name, children[name]), daemon=True).start()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for name in reversed(list(children)):
            stop(name)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
