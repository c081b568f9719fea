"""Restarting the device plugin under a running workload, as its next release would."""

from behave import given, when
from behave.runner import Context

from kubevet.accelerators import choices
from kubevet.cluster import kinds
from kubevet.cluster.objects import Pod
from kubevet.planning.demand import Use, needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, checks, sandbox
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import node_of, running


@given("NVIDIA GPU machines whose device plugin may be restarted")
@provides_nodes(
    choices.WITH_OWN_PLUGIN, use=Use.PRIVATE, gives=(Prop.DEVICE_NODES, Prop.OWN_PLUGIN)
)
def nodes_with_own_plugin(context: Context) -> None:
    """A NodePool of the scenario's own, where its own copy of the team's plugin runs."""


@when("the device plugin on its machine is restarted")
@needs(after=(Prop.OWN_PLUGIN, Prop.DEVICES))
def restart_plugin(context: Context) -> None:
    """It deletes the plugin's pod, and waits until the next one is healthy."""
    box = sandbox(context)
    running(box)
    there = box.informer(kinds.POD, fields=f"spec.nodeName={node_of(box).name}", private=True)

    def plugins() -> list[Pod]:
        return [pod for pod in there() if pod.daemon and box.owns(pod)]

    old = box.eventually(plugins, Every(checks.healthy()), within="device_plugin")
    for pod in old:
        box.remove(pod)
    gone = {pod.uid for pod in old}
    box.eventually(
        lambda: [pod for pod in plugins() if pod.uid not in gone],
        Every(checks.healthy(), len(old)),
        within="device_plugin",
    )
