"""Whether the cloud's record of a running node agrees with the cluster's. It is only read."""

from datetime import timedelta
from functools import partial

from behave import then, when
from behave.runner import Context
from hamcrest import anything

from kubevet.audits.instances import Instances
from kubevet.discovery.cloud import pause
from kubevet.errors import NotNow
from kubevet.nodes.own_pool import OwnPool
from kubevet.planning.demand import needs
from kubevet.planning.props import Prop
from kubevet.platforms.clouds import cloud_of
from kubevet.platforms.eks.custom_networking import EniConfigs
from kubevet.scenario import Every, sandbox
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import node_of
from kubevet.upgrades.blockers import MEND, Blocker, require_none


@when("every machine is looked up in the cloud")
@needs("cloud", gives=(Prop.INSTANCES,))
def look_up_instances(context: Context) -> None:
    box = sandbox(context)
    found = box.remember(Instances(box.client, cloud_of(box.session)))
    box.note(f"Looked up {len(found.nodes)} node(s).")


@then("each is of the type, and in the zone and placement group, that its labels say")
@needs(after=(Prop.INSTANCES,))
def labels_are_true(context: Context) -> None:
    """Only the labels that a node has are compared."""
    box = sandbox(context)
    found = list(box.recall(Instances).mislabelled())
    require_none(box, found, "nodes whose labels the cloud contradicts", "labels-true", MEND)


@then("none is still listed long after the cloud has stopped it")
@needs(after=(Prop.INSTANCES,))
def none_outlives_its_instance(context: Context) -> None:
    """A node has `timeouts.scale_down` to go, from when it stopped being ready."""
    box = sandbox(context)
    allowed = timedelta(seconds=box.settings.timeouts.seconds("scale_down"))
    found = list(box.recall(Instances).outlived(allowed))
    require_none(box, found, "nodes with no running instance", "dead-nodes-removed", MEND)


@then("the interfaces that carry its pods have the subnet and the groups that are meant for them")
@needs("custom-networking", after=(Prop.INSTANCES,))
def interfaces_follow_their_config(context: Context) -> None:
    """Each node's trunk, and each interface that the CNI added, is compared with its ENIConfig."""
    box = sandbox(context)
    nodes, configs = box.recall(Instances).nodes, EniConfigs(box.client)
    look = partial(cloud_of(box.session).shared_interfaces, nodes)
    try:
        some, every = Every(anything("an interface for pods")), pause(box.settings)
        interfaces = box.eventually(look, some, within="interface", chain=(), every=every)
    except Unmet:
        raise NotNow("no node has an interface for pods; it runs while one has") from None
    cure = "An interface keeps what it was made with, so replace the node"
    found = {
        each.instance: Blocker(nodes[each.instance], difference, cure)
        for each in interfaces
        if (difference := configs.difference(nodes[each.instance], each))
    }
    box.note(f"Compared {len(interfaces)} interface(s).")
    what = "nodes whose interfaces differ from their ENIConfig"
    require_none(box, [*found.values()], what, "interfaces-as-configured", MEND)


@then("that machine and its disks carry the tags of its node class")
@needs("cloud", "class-tags", own_pool=True, after=(Prop.INSTANCE,))
def tags_are_there(context: Context) -> None:
    box = sandbox(context)
    cloud, node_class = cloud_of(box.session), box.recall(OwnPool).node_class
    instance = cloud.id_of(node_of(box))

    def objection() -> str | None:
        disks = (each for each in cloud.parts_of(instance) if each.sort == "disk")
        for each in (*cloud.find([instance]), *disks):
            if lacking := sorted(node_class.spec["tags"].items() - each.tags.items()):
                return f"the {each} lacks {', '.join(f'{k}={v}' for k, v in lacking)}"
        return None

    advice = "Look in the cloud's audit log for what made it, or has changed its tags."
    tagged = LinkCheck("tags-carried", f"the tags of {node_class}", advice, objection)
    tagged.eventually(box, "reaction", every=pause(box.settings))
