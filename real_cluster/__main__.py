"""Usage: python -m real_cluster COMMAND... It is `kubevet COMMAND...`, on a lab with real nodes."""

import argparse
import os
import sys

from kubevet import cli
from kubevet.errors import KubevetError
from kubevet.lab.lab import new_lab
from kubevet.settings import read_settings

try:
    from real_cluster import host, proof, setup
    from real_cluster.lab import RealLab
except ModuleNotFoundError as missing:
    sys.exit(f"kubevet: {missing.name} is not installed; run `make .venv/.real` in the checkout.")

COMMANDS = ("run", "lab", "prove", "check")


def refuse_a_named_cluster(words: list[str]) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-D", "--define", action="append", default=[])
    parser.add_argument("--context")
    given, _ = parser.parse_known_args(words)
    defines = {key.strip(): value for key, _, value in (d.partition("=") for d in given.define)}
    if context := given.context or read_settings(defines).get("context"):
        raise KubevetError(
            f"The context {context} is named, and this command runs only on a lab of its own. "
            "Take the context out of the arguments or the settings file, or use `kubevet run`."
        )


def main(words: list[str]) -> int:
    if not words or words[0] not in COMMANDS:
        print(f"{__doc__}\nThe commands are {', '.join(COMMANDS)}.", file=sys.stderr)
        return 2
    # Make sure that no setting can reach a cluster other than the lab.
    os.environ["KUBECONFIG"] = os.devnull
    os.environ.pop("KUBERNETES_SERVICE_HOST", None)
    try:
        if words[0] == "check":
            host.check()
            setup.nvidia_programs()
            setup.policy_enforcer()
            print("This host can run real nodes.")
            return 0
        if words[0] == "prove":
            return proof.prove(words[1:])
        refuse_a_named_cluster(words)
    except KubevetError as error:
        print(f"kubevet: {error}", file=sys.stderr)
        return 2
    new_lab.override(lambda _, *arguments: RealLab(*arguments))
    if words[:2] == ["lab", "up"] and any(word.startswith("--kubeconfig") for word in words):
        print(f"To reach this lab, first enter its network: nsenter --net --target={os.getpid()}")
    return cli.main(words)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
