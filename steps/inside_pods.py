"""What a workload logs, runs and reaches. All but the log steps need `@requires.pod-access`."""

import re
import shlex

from behave import then
from behave.runner import Context
from hamcrest import equal_to, has_item

from kubevet.cluster.objects import Pod
from kubevet.diagnosis.links import Chain, Findings, broken, link
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.errors import Inconclusive, KubevetError, NeedsSetting
from kubevet.planning.demand import needs
from kubevet.scenario import Every, Sandbox, checks, fence, matcher, sandbox
from kubevet.scenario.inside_pods import Outcome, add_probe, execute, logs_of, state_of_probe
from kubevet.scenario.workloads import running, workload_of, workloads_of

LOG = 'the log of {name:Workload} contains "{text}"'
COMMAND = 'the command "{command}" succeeds in {name:Workload}'
PEER = "{other:Workload} on port {port:d}"
ADDRESS = 'the address "{address}"'
CONTROL = ", though {control:Workload} can"


@then(LOG)
@then(LOG + " within {within:Time}")
def log_contains(context: Context, name: str, text: str, within: str = "reaction") -> None:
    """Any container's log counts. The time runs from the start of the workload's first pod."""
    box = sandbox(context)
    workloads_of(box, name)
    box.eventually(box.pods(name), has_item(checks.started()), within=box.node_set.deadline)

    def logs() -> list[tuple[Pod, str]]:
        return [(pod, logs_of(box, pod)) for pod in box.pods(name)() if not pod.terminating]

    box.eventually(logs, one_says(text), within=within, every=2, patient=True)


def healthy_pods(box: Sandbox, name: str) -> list[Pod]:
    workload_of(box, name)
    if pods := [pod for pod in running(box, name) if pod.healthy]:
        return pods
    raise KubevetError(
        f"This step needs a pod that still runs, and {workload_of(box, name)} is done."
    )


@then(COMMAND)
@then(COMMAND + ' and prints "{text}"')
@needs("pod-access")
def command_succeeds(context: Context, command: str, name: str, text: str = "") -> None:
    """The command runs once in each pod, with no shell. Its stdout or stderr must have the text."""
    box = sandbox(context)
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise KubevetError(f"Cannot read the command {command!r}: {error}.") from None
    for pod in healthy_pods(box, name):
        box.now(execute(box, pod, words), succeeded(pod, text), chain=())


def attempt(box: Sandbox, pod: Pod, host: str, port: int) -> str:
    """Try TCP from the pod's network, and return `connected`, `blocked` or `unresolved`.

    A control pod in another namespace resolves a short name as the workloads would.
    """
    elsewhere = [box.namespace] if pod.namespace != box.namespace else []
    if sidecars := [each for each in box.admission.sidecars(pod) if "proxy" in each]:
        raise Inconclusive(f"the container {sidecars[0]} would accept the connection in its place")
    probe = add_probe(box, pod, box.script("connect", host, port, *elsewhere))

    def latest() -> list[Pod]:
        return [each for each in box.all_pods() if each.uid == pod.uid]

    (probed,) = box.eventually(latest, Every(has_reported(probe)), within="start")
    ended = state_of_probe(probed, probe)["terminated"]
    if ended["exitCode"] or not ended.get("message"):
        raise KubevetError(
            f"kubevet's probe 'connect' failed in {pod}; check images.busybox. "
            f"{ended.get('message', '')}"
        )
    return str(ended["message"].split()[0])


def target_of(box: Sandbox, name: str, other: str, port: int, address: str) -> tuple[str, int]:
    if box.altered_policy:
        why = f"the {box.altered_policy} allows egress by address, which the fence cannot keep"
        raise NeedsSetting(f"{why}; {fence.CURE}")
    if other:
        return healthy_pods(box, other)[0].status["podIP"], port
    if not (found := re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", address)):
        raise KubevetError(f"Write the address {address!r} as host:port.")
    host = found[1].strip("[]")
    if box.is_fenced:
        home = healthy_pods(box, name)[0].labels.get(fence.HOME, "")
        host = fence.name_inside(host, home, box.namespace, box.made.values())
    return host, int(found[2])


def control_pod(box: Sandbox, name: str) -> Pod:
    """Return a pod of that workload, or else start a plain pod in a separate namespace."""
    if name:
        return healthy_pods(box, name)[0]
    name = f"control-{len(box.made)}"
    box.apply("pod", into=box.extra_namespace("control"), name=name)
    return running(box, name)[0]


@then("{name:Workload} can reach " + PEER)
@then("{name:Workload} can reach " + ADDRESS)
@needs("pod-access")
def can_reach(
    context: Context, name: str, other: str = "", port: int = 0, address: str = ""
) -> None:
    """Each pod connects by TCP. If one cannot, a control pod shows whether the target answers."""
    box = sandbox(context)
    host, port = target_of(box, name, other, port, address)
    for pod in healthy_pods(box, name):
        if (result := attempt(box, pod, host, port)) != "connected":
            witness = control_pod(box, other)
            seen = f"pod {witness.name}, as a control, is {attempt(box, witness, host, port)}"
            box.now(
                result,
                equal_to("connected"),
                chain=reachability_chain(f"pod {pod.name} does not reach {host}:{port}", seen),
            )


@then("{name:Workload} cannot reach " + PEER)
@then("{name:Workload} cannot reach " + PEER + CONTROL)
@then("{name:Workload} cannot reach " + ADDRESS)
@then("{name:Workload} cannot reach " + ADDRESS + CONTROL)
@needs("pod-access")
def cannot_reach(
    context: Context,
    name: str,
    other: str = "",
    port: int = 0,
    address: str = "",
    control: str = "",
) -> None:
    """It is inconclusive unless a control connects: the named one, the target, or a plain pod."""
    box = sandbox(context)
    host, port = target_of(box, name, other, port, address)
    witness = control_pod(box, control or other)
    if (result := attempt(box, witness, host, port)) != "connected":
        raise Inconclusive(f"even the control, pod {witness.name}, is {result} at {host}:{port}")
    for pod in healthy_pods(box, name):
        if (result := attempt(box, pod, host, port)) == "unresolved":
            raise Inconclusive(f"pod {pod.name} cannot resolve {host}, so it tried no connection")
        box.now(
            result,
            equal_to("blocked"),
            chain=reachability_chain(f"pod {pod.name} reaches {host}:{port}"),
        )


def reachability_chain(text: str, *evidence: str) -> Chain:
    @link("reached", "Check the network policies, and that the cluster's network enforces them.")
    def reached(_: Snapshot) -> Findings:
        yield broken(text, *evidence)

    return (reached,)


@matcher("a log that contains {text!r}")
def one_says(logs: list[tuple[Pod, str]], text: str) -> str | None:
    if any(text in log for _, log in logs):
        return None
    ends = "; ".join(f"the log of {pod.name} ends with {log[-200:]!r}" for pod, log in logs[:3])
    return ends or "there is no pod"


@matcher("the command to succeed in {pod.name}, and to print {text!r}")
def succeeded(outcome: Outcome, pod: Pod, text: str) -> str | None:
    if not outcome.trouble and text in outcome.output:
        return None
    return f"{outcome.trouble or 'it succeeded'}, and it printed {outcome.output[-500:]!r}"


@matcher("a pod whose probe has reported")
def has_reported(pod: Pod, probe: str) -> str | None:
    state = state_of_probe(pod, probe)
    reason = state.get("waiting", {}).get("reason", "under way")
    return None if "terminated" in state else f"it is {reason}"
