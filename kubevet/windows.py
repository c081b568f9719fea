"""What to say on Windows, which lacks the signals and the fork that a run's cleanup relies on."""

import signal
import sys

UNSUPPORTED = ("run", "preview", "doctor", "lab", "prove")
IN_A_CONTAINER = (
    "From a checkout, a Linux container runs it:\n"
    "  docker build -t kubevet .\n"
    "  docker run --rm kubevet run --jobs 8"
)


def refuse(what: str) -> None:
    if not hasattr(signal, "SIGHUP"):
        print(
            f"kubevet: {what} does not work on Windows. Use WSL, from which a cluster's Windows "
            f"nodes can be tested too. {IN_A_CONTAINER}\n"
            "Without either, you can use the commands report, sweep, janitor, capacity and init.",
            file=sys.stderr,
        )
        raise SystemExit(2)
