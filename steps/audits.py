"""Read-only steps that judge what the team already runs: its workloads, nodes and controllers."""

from collections.abc import Iterator

from behave import then, when
from behave.runner import Context

from kubevet.audits import controllers, extensions, idle, karpenter, room
from kubevet.audits.comeback import Comeback
from kubevet.audits.spare import SpareCapacity
from kubevet.cluster import autoscaler, kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import CAPACITY_TYPE
from kubevet.discovery.facts import ClusterFacts, group_words
from kubevet.discovery.groups import admits
from kubevet.discovery.inventory import TEAMS_NODES, ApiInventory
from kubevet.errors import Absent, BeyondKubevet, NotNow
from kubevet.notes import NoteKind
from kubevet.planning.demand import needs
from kubevet.planning.props import Prop
from kubevet.platforms.eks import addresses
from kubevet.scenario import Sandbox, sandbox
from kubevet.upgrades.blockers import MEND, Blocker, note_some, persisting, require_none
from kubevet.upgrades.stalls import next_minor_of


class DeprecatedApis(dict[str, int]):
    pass


def facts_now(box: Sandbox) -> ClusterFacts:
    """Discover the cluster afresh, since `box.facts` dates from the start of the run."""
    return ClusterFacts(ApiInventory(box.client), box.extensions)


@when("every running workload is compared with the machines that the cluster would launch")
@needs("class-list", gives=(Prop.WORKLOADS,))
def compare_workloads(context: Context) -> None:
    """It reads each pod that has a controller, apart from a DaemonSet's, and its volumes."""
    box = sandbox(context)
    found = box.remember(Comeback(box.client, facts_now(box)))
    box.note(f"Read {found.workloads} workload(s).")


@then("each would get a place again")
@needs(after=(Prop.WORKLOADS,))
def all_come_back(context: Context) -> None:
    box = sandbox(context)
    found = box.recall(Comeback)
    unknown = [f"{workload} ({why})" for workload, why in found.unknown.items()]
    note_some(box, "workloads for which the answer is unknown", unknown, NoteKind.NOT_JUDGED)
    note_some(box, "These workloads have all their pods on one node", found.on_one_node())
    stranded = [*found.stranded.values()]
    require_none(box, stranded, "workloads that would have nowhere to go", "comes-back")


@when("the webhooks and added APIs of the cluster are read")
@needs("extension-list", gives=(Prop.EXTENSIONS,))
def read_extensions(context: Context) -> None:
    box = sandbox(context)
    hooks = [hook for _, hook in extensions.closed_webhooks(box.client)]
    box.note(f"Read {len(hooks)} webhook(s) that fail closed.")
    outside = [hook["name"] for hook in hooks if "url" in hook["clientConfig"]]
    note_some(box, "These are served outside the cluster, and were not called", outside)


@then("each that the cluster cannot do without has something behind it")
@needs(after=(Prop.EXTENSIONS,))
def extensions_served(context: Context) -> None:
    """A fail-closed webhook's Service needs a ready endpoint, and an APIService must be available.

    Each has `timeouts.reaction` to come back.
    """
    box = sandbox(context)
    found = persisting(box, lambda: extensions.unserved(box.client))
    require_none(box, found, "webhooks or APIs that nothing serves", "extensions-served", MEND)


@when("the controllers that the cluster rests on are looked at")
@needs(gives=(Prop.CONTROLLERS,))
def look_at_controllers(context: Context) -> None:
    """Those are the Deployments of node autoscalers, and those with a system priority class."""
    box = sandbox(context)
    vital = filter(controllers.is_vital, box.client.each(kinds.DEPLOYMENT))
    box.note(f"Read {len([*vital])} such Deployment(s).")


@then("each is working, and the platform holds no upgrade back")
@needs(after=(Prop.CONTROLLERS,))
def controllers_work(context: Context) -> None:
    """Each has `timeouts.reaction` to get a working pod. On OpenShift, ClusterVersion is read."""
    box = sandbox(context)
    found = persisting(box, lambda: controllers.down(box.client))
    try:
        found += controllers.holding_back(box.facts)
    except ApiError as error:
        if error.status != 403:
            raise
        box.note(f"what the platform says of an upgrade ({error}).", NoteKind.NOT_JUDGED)
    require_none(box, found, "controllers that are down or object", "controllers-working", MEND)


@when("the cluster is asked which outdated APIs are in use")
@needs("server-metrics", gives=(Prop.API_USE,))
def read_api_use(context: Context) -> None:
    """One API server answers, for the time since it started."""
    box = sandbox(context)
    box.remember(DeprecatedApis(extensions.deprecated_apis(box.client)))


@then("the next minor version of Kubernetes removes none of them")
@needs(after=(Prop.API_USE,))
def no_removed_api(context: Context) -> None:
    box = sandbox(context)
    used, minor = box.recall(DeprecatedApis), next_minor_of(box.client)
    later = [f"{api} (1.{gone})" for api, gone in used.items() if gone > minor]
    note_some(box, "Later versions remove these, which are in use", later)
    cure = "Find its caller in the audit log, by the annotation k8s.io/removed-release"
    found = [
        Blocker(api, f"has been requested, and 1.{gone} removes it", cure)
        for api, gone in used.items()
        if gone <= minor
    ]
    require_none(box, found, f"APIs in use that 1.{minor} removes", "apis-kept", MEND)


@when("every pool is looked at")
@needs("node-pools", gives=(Prop.POOLS,))
def look_at_pools(context: Context) -> None:
    box = sandbox(context)
    box.note(f"Read {len(box.facts.pools)} NodePool(s).")


@then("each pool is ready, and its machines join the cluster")
@needs(after=(Prop.POOLS,))
def pools_can_launch(context: Context) -> None:
    """It reads the conditions `Ready` and `NodeRegistrationHealthy`."""
    box = sandbox(context)
    found = persisting(box, lambda: karpenter.unable_to_launch(box.client))
    require_none(box, found, "NodePools that cannot give a node", "pools-launch", MEND)


@then("none that has failed to join is still paid for")
@needs("autoscaler", after=(Prop.ALL_NODES,))
def none_unjoined(context: Context) -> None:
    """It reads NodeClaims that are over 30 minutes old, and cluster-autoscaler's status."""
    box = sandbox(context)

    def unjoined() -> Iterator[Blocker]:
        yield from karpenter.never_joined(box.client)
        for group in autoscaler.groups_in(facts_now(box).inventory.autoscaler_status()):
            if group.never_joined:
                yield Blocker(
                    f"node group {group.name}",
                    f"has {group.never_joined} instance(s) that never joined",
                    "cluster-autoscaler keeps them at the group's minimum size, or may not delete "
                    "them. Read their boot logs, and replace them",
                )

    require_none(box, persisting(box, unjoined), "instances with no node", "unjoined-removed", MEND)


@when("the cluster's Karpenter is looked at")
@needs("node-pools", "karpenter", gives=(Prop.KARPENTER,))
def look_at_karpenter(context: Context) -> None:
    """It reads Karpenter's Deployment."""
    box = sandbox(context)
    box.remember(karpenter.Installation(box.client))


@then("it supports the next minor version of Kubernetes")
@needs(after=(Prop.KARPENTER,))
def karpenter_new_enough(context: Context) -> None:
    box = sandbox(context)
    installed, found = box.recall(karpenter.Installation), []
    if why := box.facts.provider.why_too_old(installed.version, next_minor_of(box.client)):
        trouble = f"runs Karpenter {'.'.join(map(str, installed.version))}, and {why}"
        found.append(Blocker(installed.deployment, trouble, "Upgrade it before the control plane"))
    require_none(box, found, "controllers that are too old", "karpenter-supported", MEND)


@then("something drains a spot machine when the cloud gives notice")
@needs("spot-pools", after=(Prop.KARPENTER,))
def interruptions_handled(context: Context) -> None:
    """It reads only whether a handler is configured. No notice is sent."""
    box = sandbox(context)
    installed = box.recall(karpenter.Installation)
    controller = pod_template(installed.deployment)
    why = box.facts.provider.why_interruptions_unhandled(controller, installed.other_images)
    cure = "Give Karpenter an interruption queue, or allow the NodePool only on-demand capacity"
    spot = [pool for pool in box.facts.pools if why and admits(pool, CAPACITY_TYPE, "spot")]
    found = [Blocker(pool, f"may launch spot instances, but {why}", cure) for pool in spot]
    require_none(box, found, "spot NodePools whose pods get no notice", "notice-heard", MEND)


@then("none has stayed empty for longer than its pool allows")
@needs(after=(Prop.ALL_NODES,))
def none_overdue(context: Context) -> None:
    """A node has its NodePool's `consolidateAfter`, and `timeouts.scale_down` more.

    In a node group it has `timeouts.group_scale_down`, from cluster-autoscaler's mark. Notes say
    what keeps each other node that is empty or less than half used.
    """
    box = sandbox(context)
    found = idle.Idleness(box.client, facts_now(box), box.settings)
    if not found.judged:
        raise NotNow("no node is under an autoscaler at the moment; it runs while one is")
    note_some(box, "These nodes are empty", found.empty)
    note_some(box, "These nodes are less than half used", found.underused)
    overdue = found.overdue and persisting(
        box, lambda: idle.Idleness(box.client, facts_now(box), box.settings).overdue
    )
    require_none(box, overdue, "empty nodes that should be gone", "fleet-at-rest", MEND)


@then("no pool has replaced more machines in the last hour than the team allows")
@needs(after=(Prop.POOLS,))
def churn_bounded(context: Context) -> None:
    """It counts the nodes that consolidation launched. The bound is `objectives.replacements`.

    Without it, a NodePool may replace ten nodes, or each of its own three times if that is more.
    """
    box = sandbox(context)
    counts, found = idle.replacements(box.client, box.facts), []
    said = [f"{count} in NodePool {pool}" for pool, count in counts.most_common()]
    box.note(f"Nodes that consolidation launched in the last hour: {', '.join(said) or 'none'}.")
    for group in (each for each in box.facts.groups if each.pool):
        most = box.settings.objectives.replacements
        most = max(10, 3 * group.size) if most is None else most
        if counts[group.name] > most:
            trouble = (
                f"has {group.size} node(s), and launched {counts[group.name]} replacement(s) "
                f"in an hour, where {most} are allowed"
            )
            cure = "Raise its consolidateAfter, or give it a budget for Underutilized"
            found.append(Blocker(str(group), trouble, cure))
    require_none(box, found, "NodePools that do not come to rest", "churn-bounded", MEND)


@when("the capacity that the team keeps spare is looked at")
@needs("buffer-list", gives=(Prop.SPARE,))
def look_at_spare_capacity(context: Context) -> None:
    """That is its placeholder Deployments, CapacityBuffers and static NodePools."""
    box = sandbox(context)
    if not (found := SpareCapacity(box.client).objects):
        raise Absent("the team has no placeholder pods, CapacityBuffer or static NodePool")
    note_some(box, "These keep capacity spare", [*map(str, found)])


@then("all of it is there")
@needs(after=(Prop.SPARE,))
def spare_capacity_is_there(context: Context) -> None:
    """What has just been used up has `timeouts.provisioning` to come back."""
    box = sandbox(context)
    found = persisting(box, lambda: SpareCapacity(box.client).shortfalls(), "provisioning")
    require_none(box, found, "spare capacity that is missing", "spare-kept", MEND)


@then("no service that belongs on every machine is waiting for room")
@needs(after=(Prop.ALL_NODES,))
def daemons_have_room(context: Context) -> None:
    """A DaemonSet's pod has `timeouts.reaction` to be scheduled."""
    box = sandbox(context)
    found = persisting(box, lambda: room.crowded_out(box.client))
    require_none(box, found, "DaemonSets that find no room", "daemons-placed", MEND)


@then("each offers what its autoscaler reckoned with")
@needs("node-pools", after=(Prop.ALL_NODES,))
def as_reckoned(context: Context) -> None:
    """It compares each Node's allocatable CPUs, memory, disk and pods with its NodeClaim's."""
    box = sandbox(context)
    reckoned = room.reckoned_by_node(box.client)
    box.note(f"Compared {len(reckoned)} node(s) with their NodeClaims.")
    found = list(room.smaller_than_reckoned(box.client, box.facts, reckoned))
    require_none(box, found, "nodes that are smaller than reckoned", "size-reckoned", MEND)


@then("each has a network address for every pod that it would admit")
@needs("vpc-cni", after=(Prop.ALL_NODES,))
def addresses_suffice(context: Context) -> None:
    """It works the addresses out from the instance type and the VPC CNI's settings."""
    box = sandbox(context)
    sums = addresses.Addresses(box.facts)
    served = filter(sums.serves, box.client.each(kinds.NODE, labels=TEAMS_NODES))
    judged, unknown, found = 0, set(), {}
    for node in served:
        if not sums.can_count(node):
            unknown.add(node.instance_type or node.name)
            continue
        judged += 1
        if shortage := sums.shortage(node):
            source = group_words(node, box.facts.platforms)
            found[source, shortage] = Blocker(
                node, f"({source}) {shortage}", addresses.CURE, (source,)
            )
    if not judged and unknown:
        raise BeyondKubevet(f"kubevet does not know the interfaces of {', '.join(sorted(unknown))}")
    if not judged:
        raise Absent("the VPC CNI runs on none of the nodes")
    note_some(
        box, "instance types whose interfaces are unknown", sorted(unknown), NoteKind.NOT_JUDGED
    )
    what = "nodes that admit more pods than they have addresses"
    require_none(box, [*found.values()], what, "addresses-suffice", MEND)
