"""What pods with security groups can reach, and what can reach them."""

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster.objects import Json
from kubevet.errors import Inconclusive
from kubevet.notes import NoteKind
from kubevet.planning.demand import Use, needs
from kubevet.planning.requirements import require_setting
from kubevet.platforms.eks import auto_groups, cni, network
from kubevet.platforms.eks.group_checks import (
    LISTENS,
    PORT,
    SERVE,
    await_interfaces,
    give_groups,
    reports,
    start_pods,
)
from kubevet.platforms.eks.pod_groups import groups_of_nodes
from kubevet.scenario import Every, Final, Sandbox, checks, sandbox
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import apart_from, beside, pod_of, running

CONTROL, VISITOR, PEER = "control", "visitor", "peer"


def connecting_to(box: Sandbox, app: str) -> list[str]:
    return box.script("connect", pod_of(box, app).status["podIP"], PORT)


def require_control(box: Sandbox, app: str, probe: str, outcome: str, otherwise: str) -> None:
    """A probe that also fails without the security groups says nothing about them."""
    try:
        box.eventually(box.pods(app), Every(reports(probe, outcome)), within=box.node_set.deadline)
    except Unmet as unmet:
        if not unmet.final:
            raise
        raise Inconclusive(
            f"{otherwise} ({unmet.seen}); look for a network policy that denies it"
        ) from None


@given('a policy gives the group that admits nothing to the "{app}" pods')
@needs("pod-eni", "closed-group")
def closed_policy(context: Context, app: str) -> None:
    """The security group is the one in `security_groups.closed`."""
    box = sandbox(context)
    give_groups(box, app, [require_setting(box.settings, "security_groups.closed")])


@given('a "{app:App}" pod and a "{other:App}" pod are serving on one machine')
@needs(pods=True)
def both_serve(context: Context, app: str, other: str) -> None:
    box = sandbox(context)
    start_pods(box, app, command=SERVE, readiness=LISTENS)
    await_interfaces(box, app)
    running(box, app)
    beside(box, app, other, command=SERVE, readiness=LISTENS)
    running(box, other)


@when('{count:d} "{app}" pods start, to serve requests and look up a name')
@needs("karpenter", pods=True, nodes=1, use=Use.FRESH)
def servers_start(context: Context, count: int, app: str) -> None:
    box = sandbox(context)
    readiness: Json = {"tcpSocket": {"port": PORT}, "periodSeconds": 2}
    if not auto_groups.in_use(box.facts) and cni.drops_tcp_probes(box.client):
        readiness = LISTENS
        box.note(
            "the health check ran inside the pods. The kubelet's TCP and HTTP probes "
            f"cannot reach them, as the CNI is in strict mode and {cni.DEMUX} is off.",
            NoteKind.WEAKER,
        )
    probes = {"resolve": box.script("resolve")}
    start_pods(box, app, replicas=count, command=SERVE, readiness=readiness, probes=probes)


@when('a "{app:App}" pod and a "{other:App}" pod try to reach the guarded service')
@needs("guarded-target", pods=True)
def pods_connect(context: Context, app: str, other: str) -> None:
    box = sandbox(context)
    host, _, port = require_setting(box.settings, "security_groups.target").rpartition(":")
    start_pods(box, app, other, probes={"connect": box.script("connect", host.strip("[]"), port)})


@when('a pod on another machine tries to reach the "{app}" pod and the "{other}" pod')
@needs(spare=True, use=Use.EXCLUSIVE)
def visit(context: Context, app: str, other: str) -> None:
    """It uses another node, since in the CNI's standard mode groups do not apply within a node."""
    box = sandbox(context)
    probes = {CONTROL: connecting_to(box, other), network.VISIT: connecting_to(box, app)}
    start_pods(box, VISITOR, probes=probes, place=apart_from(box, app))


@given('a policy gives the machines\' own security groups to the "{app}" pods')
@needs("pod-eni", "karpenter", "node-security-groups")
def open_policy(context: Context, app: str) -> None:
    """Those groups admit to such a pod just what they admit to a pod without its own."""
    box = sandbox(context)
    give_groups(box, app, groups_of_nodes(box.facts, box.settings))


@when('a pod with those groups and one without call the "{app}" and "{other}" pods from elsewhere')
@needs("pod-eni", "karpenter", "node-security-groups", spare=True, use=Use.EXCLUSIVE)
def call(context: Context, app: str, other: str) -> None:
    box = sandbox(context)
    probes = {CONTROL: connecting_to(box, other), network.CALL: connecting_to(box, app)}
    give_groups(box, PEER, groups_of_nodes(box.facts, box.settings))
    start_pods(box, PEER, probes=probes, place=apart_from(box, app))
    await_interfaces(box, PEER)
    place = box.node_set.place(pod_of(box, PEER).node)
    start_pods(box, VISITOR, probes=probes, place=place)


@then("both reach the one with those groups")
def both_get_in(context: Context) -> None:
    """It is inconclusive if the two pods without groups of their own cannot connect either."""
    box = sandbox(context)
    otherwise = f"the nodes' groups admit nothing on port {PORT} between two ordinary pods"
    require_control(box, VISITOR, CONTROL, "connected", otherwise)
    for caller in (VISITOR, PEER):
        box.eventually(box.pods(caller), Every(reports(network.CALL, "connected")), within="start")


@then("it reaches only the one without that group")
def reaches_only_control(context: Context) -> None:
    box = sandbox(context)
    require_control(box, VISITOR, CONTROL, "connected", "the pod without the group was not reached")
    box.eventually(box.pods(VISITOR), Every(reports(network.VISIT, "blocked")), within="start")


@then('each "{app}" pod answers its health check and resolves names')
def answers_and_resolves(context: Context, app: str) -> None:
    """It is inconclusive if a pod without the groups cannot resolve names either."""
    box = sandbox(context)
    resolving = reports("resolve", "resolved")
    try:
        box.eventually(box.pods(app), Every(resolving), within="start")
    except Unmet:
        failed = [pod for pod in box.pods(app)() if isinstance(resolving.objection(pod), Final)]
        if failed:
            probes = {"resolve": box.script("resolve")}
            box.apply("pod", name=CONTROL, probes=probes, place=box.node_set.place(failed[0].node))
            otherwise = "a pod without the groups cannot resolve names there either"
            require_control(box, CONTROL, "resolve", "resolved", otherwise)
            box.note("A pod without the groups, on the same node, does resolve names.")
        raise
    box.eventually(box.pods(app), Every(checks.healthy()), within="interface")


@then('the "{app}" pod is {outcome:Connection}')
def connection(context: Context, app: str, outcome: str) -> None:
    box = sandbox(context)
    box.eventually(box.pods(app), Every(reports("connect", outcome)), within=box.node_set.deadline)
