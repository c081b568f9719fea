"""Security groups for pods."""

from collections.abc import Callable
from functools import partial

from behave import given, step, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError, is_rule
from kubevet.cluster.objects import Node
from kubevet.errors import Absent, Inconclusive
from kubevet.notes import NoteKind
from kubevet.planning import defaults
from kubevet.planning.demand import Use, needs
from kubevet.planning.props import Prop
from kubevet.platforms.eks import auto_groups, cni
from kubevet.platforms.eks.group_checks import (
    announced,
    await_interfaces,
    change_groups,
    finished_on_own_interface,
    give_groups,
    groups_due,
    has_trunk,
    on_shared_interface,
    require_no_sidecar,
    start_pods,
)
from kubevet.platforms.eks.names import POD_ENI
from kubevet.platforms.eks.pod_groups import groups_for_pods
from kubevet.platforms.eks.policies import groups_named
from kubevet.scenario import Every, Sandbox, checks, sandbox
from kubevet.scenario.crowding import live_pods_on
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import count_successor, node_of, one_successor, pod_of, running

PLACEHOLDER = "placeholder"


@given("pods can have security groups of their own")
@needs("pod-eni")
def pod_eni_is_on(context: Context) -> None:
    """If ENABLE_POD_ENI is off, this switches it on for the run, which needs `allow=cni`."""
    box = sandbox(context)
    if not (auto_groups.in_use(box.facts) or cni.pod_eni_is_on(box.client)):
        cni.switch_pod_eni_on(box)
    if not box.settings.security_groups.ids:
        if _node_class_has_groups(box):
            box.note(
                "the groups are the nodes' own, from the NodeClass. "
                "Set security_groups.ids to groups that the nodes do not have.",
                NoteKind.OFFER,
            )
        else:
            box.note("The groups are those of one of the team's own policies.")


def _node_class_has_groups(box: Sandbox) -> bool:
    if not defaults.can_have_own_pool(box.facts, box.settings):
        return False
    node_class = defaults.node_class(box.facts, box.settings)
    return bool(node_class.status.get("securityGroups") or groups_named(node_class))


@step('a policy gives the security groups to the "{app}" pods')
@needs("pod-eni")
def policy_for_pods(context: Context, app: str) -> None:
    box = sandbox(context)
    give_groups(box, app, groups_for_pods(box.facts, box.settings))


@given('a policy gives the security groups to the "{account}" service account')
@needs("pod-eni")
def policy_for_account(context: Context, account: str) -> None:
    box = sandbox(context)
    box.apply("service-account", name=account)
    give_groups(box, account, groups_for_pods(box.facts, box.settings), by_account=True)


@given('two policies each give some of the security groups to the "{app}" pods')
@needs("pod-eni", "two-security-groups")
def two_policies(context: Context, app: str) -> None:
    box = sandbox(context)
    first, *others = groups_for_pods(box.facts, box.settings)
    give_groups(box, app, [first])
    give_groups(box, app, others)


@given('a policy gives one of the security groups to the "{app}" pods')
@needs("pod-eni", "two-security-groups", gives=(Prop.POLICY,))
def policy_with_one_group(context: Context, app: str) -> None:
    box = sandbox(context)
    give_groups(box, app, groups_for_pods(box.facts, box.settings)[:1])


@when("the other security groups are added to that policy")
@needs("policy-edits", after=(Prop.POLICY,))
def add_groups(context: Context) -> None:
    box = sandbox(context)
    change_groups(box, groups_for_pods(box.facts, box.settings))


@given('a "{app:App}" pod is running')
@needs(pods=True)
def pod_is_running(context: Context, app: str) -> None:
    start_pods(sandbox(context), app)
    running(sandbox(context), app)


@given('"{app:App}" pods hold every interface of one machine')
@needs("karpenter", "vpc-controller", pods=True, use=Use.PRIVATE)
def take_every_interface(context: Context, app: str) -> None:
    box = sandbox(context)
    node, count = node_with_interfaces(box)
    start_pods(box, app, replicas=count, place=box.node_set.place(node.name))
    await_interfaces(box, app)


@given('"{app:App}" jobs have used every interface of one machine, and have finished')
@needs("karpenter", "vpc-controller", pods=True, use=Use.PRIVATE, gives=(Prop.FINISHED_JOBS,))
def jobs_used_every_interface(context: Context, app: str) -> None:
    """Their pods are kept, as a finished Job's are."""
    box = sandbox(context)
    require_no_sidecar(box, app, "keep a Job from finishing")
    node, count = node_with_interfaces(box)
    box.apply("job", name=app, pods=count, command=["true"], place=box.node_set.place(node.name))
    box.eventually(box.pods(app), Every(finished_on_own_interface(), count), within="job")


@when('a "{app:App}" pod starts on that machine')
@needs(pods=True, after=(Prop.FINISHED_JOBS,))
def pod_starts_there(context: Context, app: str) -> None:
    box = sandbox(context)
    start_pods(box, app, place=box.node_set.place(pod_of(box, PLACEHOLDER).node))


def node_with_interfaces(box: Sandbox) -> tuple[Node, int]:
    """Launch a node, and return it with the number of interfaces that it has for pods."""
    start_pods(box, PLACEHOLDER)
    running(box, PLACEHOLDER)
    source = box.named(kinds.NODE, pod_of(box, PLACEHOLDER).node)
    (node,) = box.eventually(source, Every(has_trunk()), within="interface")
    count = int(node.allocatable[POD_ENI])
    if count > node.allocatable["pods"] - len(live_pods_on(box.client, node)):
        raise Absent(f"node {node.name} has room for fewer pods than its {count} interfaces")
    return node, count


@when('one of the "{app}" pods is deleted')
@needs(besides=one_successor)
def delete_one(context: Context, app: str) -> None:
    box = sandbox(context)
    count_successor(box, old := pod_of(box, app))
    box.remove(old)
    gone = box.named(kinds.POD, old.name, old.namespace)
    box.eventually(gone, checks.none_left("pod"), within="start")
    box.refresh()


@when('a "{app:App}" pod starts')
@when('a "{app:App}" pod and a "{other:App}" pod start')
@needs(pods=True)
def pods_start(context: Context, app: str, other: str = "") -> None:
    start_pods(sandbox(context), *filter(None, (app, other)))


@when('a "{app:App}" pod with the "{account}" service account and a "{other}" pod start')
@needs(pods=True)
def pods_start_with_account(context: Context, app: str, account: str, other: str) -> None:
    start_pods(sandbox(context), app, account=account)
    start_pods(sandbox(context), other)


@when('a "{app:App}" pod starts in another namespace')
@needs(pods=True)
def pod_starts_elsewhere(context: Context, app: str) -> None:
    box = sandbox(context)
    start_pods(box, app, into=box.extra_namespace("other"))


@when('the "{app}" pod is replaced')
@needs(spare=True, use=Use.EXCLUSIVE)
def replace_pod(context: Context, app: str) -> None:
    box = sandbox(context)
    count_successor(box, old := pod_of(box, app))
    box.remove(old)
    box.eventually(box.pods(app), Every(checks.replaces(old)), within="start")


@then('each "{app}" pod has its own interface, with exactly those groups')
@needs(after=(Prop.PODS,))
def has_interface(context: Context, app: str) -> None:
    """Admission marked the pod, events name its policies' groups, and it uses that interface."""
    box = sandbox(context)
    await_interfaces(box, app)
    if auto_groups.in_use(box.facts):
        box.note(
            "on Auto Mode no object names a pod's interface. "
            "With cloud.provider=aws, another scenario reads its groups in EC2.",
            NoteKind.OFFER,
        )
        return
    pods = box.pods(app)
    groups = groups_due(box, pods()[0])
    try:
        box.eventually(pods, Every(announced(groups, box.watch(kinds.EVENT))), within="reaction")
    except Unmet as unmet:
        if unmet.final:
            raise
        # Those events are the API's only record of the groups, and events can be lost.
        raise Inconclusive(f"{unmet.seen}; run it again") from None


@then('the "{app}" pod runs on an interface of its own')
@needs(after=(Prop.PODS,))
def runs_on_interface(context: Context, app: str) -> None:
    await_interfaces(sandbox(context), app)


@then('the "{app}" pod has no interface of its own')
@needs(after=(Prop.PODS,))
def has_no_interface(context: Context, app: str) -> None:
    box = sandbox(context)
    box.eventually(box.pods(app), Every(on_shared_interface()), within=box.node_set.deadline)


@then('the record of the "{app}" pod\'s interface cannot be changed, removed or copied')
@needs("vpc-controller", after=(Prop.PODS,))
def interface_is_guarded(context: Context, app: str) -> None:
    """It only makes dry runs. The webhook fails open, and so has `timeouts.reaction` to answer."""
    box = sandbox(context)
    await_interfaces(box, app)
    pod = pod_of(box, app)
    (copy,) = box.render("pod", name="forger")
    copy["metadata"]["annotations"][POD_ENI] = pod.annotations[POD_ENI]
    box.prepare_for_dry_run([copy])

    def writing(value: str | None) -> Callable[[], object]:
        change = {"metadata": {"annotations": {POD_ENI: value}}}
        return partial(box.client.patch, pod, change, dry_run=True)

    attempts: dict[str, Callable[[], object]] = {
        "changed": writing("[]"),
        "removed": writing(None),
        "given to a new pod": partial(box.client.create, copy, dry_run=True),
    }

    def objection() -> str | None:
        let_through = ", ".join(how for how, attempt in attempts.items() if _succeeds(attempt))
        return f"in a dry run, {POD_ENI} could be {let_through}" if let_through else None

    advice = "Check the ValidatingWebhookConfiguration vpc-resource-validating-webhook."
    wanted = "admission to refuse each such write"
    LinkCheck("interface-guarded", wanted, advice, objection).eventually(box, "reaction", every=2)


def _succeeds(request: Callable[[], object]) -> bool:
    try:
        request()
    except ApiError as error:
        if not is_rule(error.message):
            raise
        return False
    return True


@then('the "{app}" pod stays as it is')
@needs("vpc-controller")
def stays(context: Context, app: str) -> None:
    box = sandbox(context)
    box.consistently(box.pods(app, ever=True), Every(on_shared_interface(), 1))


@then("its machine is not a burstable one")
@needs("vpc-controller")
def not_burstable(context: Context) -> None:
    box = sandbox(context)
    box.now(node_of(box, box.all_pods()[0].labels["app"]), has_trunk())
