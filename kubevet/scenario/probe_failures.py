"""A script of ours that broke inside a pod has observed nothing, so it may give no verdict."""

import signal
from collections.abc import Collection, Iterable

from kubevet.cluster.objects import Pod, dig
from kubevet.errors import KubevetError

_CRASHES = (signal.SIGILL, signal.SIGABRT, signal.SIGFPE, signal.SIGSEGV)
BROKE = {126, 127, *(128 + each for each in _CRASHES)}
"""A shell's exit codes for a program that cannot be run or has crashed; see parts/script.sh."""


def require_sound_probes(pods: Iterable[Pod], scripts: Collection[str]) -> None:
    """`scripts` names the scripts that the scenario has put in its pods."""
    for pod in pods:
        ephemeral = pod.status.get("ephemeralContainerStatuses", [])
        endings = {each["name"]: dig(each, "state", "terminated") for each in ephemeral}
        for container in (*pod.containers, *pod.spec.get("ephemeralContainers", [])):
            ended = endings.get(container["name"]) or pod.ended(container["name"])
            match container.get("command"):
                case ["sh", "-c", _, name, *_] if (
                    name in scripts and ended.get("exitCode") in BROKE
                ):
                    said = " ".join(ended.get("message", "").split())
                    raise KubevetError(
                        f"kubevet's probe {name!r} broke in {pod}, so it says nothing about the "
                        f"cluster: {said or 'it left no message'} (exit code {ended['exitCode']}). "
                        f"Name another image than {container['image']} under [images]."
                    )
