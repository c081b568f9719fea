"""The DaemonSets that today's nodes have, and that the next nodes of a NodePool would lack."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from kubevet.accelerators.components import is_claim_driver, is_plugin
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import OS, POOL
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.selectors import reaches, untolerated
from kubevet.cluster.taints import written
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.pool_labels import is_open
from kubevet.preview.forecast import Forecast, PoolForecast, node_name
from kubevet.upgrades.blockers import Blocker

_VITAL = "system-node-critical"


@dataclass(frozen=True)
class NodeModel:
    """What a DaemonSet sees of a node."""

    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Json] = field(default_factory=list)
    given: Collection[str] = ()
    """The NodePool gave it these labels. The others come from its instance or from an agent."""

    def gets(self, daemon_set: Obj) -> bool:
        return reaches(pod_template(daemon_set).spec, self.labels, self.taints)


def lost_daemons(forecast: Forecast) -> Iterator[tuple[Blocker, bool]]:
    """Yield each DaemonSet that a NodePool's next nodes would lack, and whether they need it."""
    for each in forecast.touched:
        if not (pool := each.edit.after):
            continue
        if each.edit.before:
            models = _models(forecast, each)
            lost = {k: v for model in models for k, v in _lost(forecast, pool, model).items()}
            is_successor = True
        else:
            lost, is_successor = _lost_by_added(forecast, pool)
        startup = {taint["key"] for taint in groups.template(pool).get("startupTaints", [])}
        for daemon_set, node in lost.items():
            spec = pod_template(daemon_set).spec
            taints = untolerated(spec, node.taints)
            why = f"tolerate {written(taints[0])}" if taints else "select their labels"
            trouble = f"would not run on the next nodes of {pool}, as it does not {why}"
            is_critical = spec.get("priorityClassName") == _VITAL and (is_successor or bool(taints))
            is_agent = any(each.get("key") in startup for each in spec.get("tolerations") or [])
            is_vital = is_critical or is_agent or _offers_devices(daemon_set)
            yield Blocker(daemon_set, trouble, "Change the DaemonSet first"), is_vital


def _lost_by_added(forecast: Forecast, pool: Obj) -> tuple[dict[Obj, NodeModel], bool]:
    """Compare an added NodePool with those that have the same OS and accelerators.

    Return the DaemonSets that all of those have and it lacks, and whether all of those are removed.
    """
    before, after = forecast.before, forecast.after
    peers = [
        each
        for each in forecast.pools
        if (old := each.edit.before)
        and _os_of(before, old) == _os_of(after, pool)
        and _accelerators_of(before, old) == _accelerators_of(after, pool)
    ]
    if not peers:
        return {}, True
    first, *others = (_lost(forecast, pool, _models(forecast, each)[0]) for each in peers)
    lost = {key: node for key, node in first.items() if all(key in each for each in others)}
    return lost, not any(each.edit.after for each in peers)


def _lost(forecast: Forecast, pool: Obj, model: NodeModel) -> dict[Obj, NodeModel]:
    facts = forecast.after
    node = _next_node(facts, pool, model)
    gained = [d for d in facts.daemon_sets if node.gets(d) and not model.gets(d)]
    needs_no_plugin = any(map(_offers_devices, gained)) or _has_built_in_plugin(facts, pool)
    return {
        each: node
        for each in facts.daemon_sets
        if model.gets(each)
        and not node.gets(each)
        and not (needs_no_plugin and _offers_devices(each))
        and not any(_programs(each) == _programs(twin) for twin in gained)
    }


def _models(forecast: Forecast, of: PoolForecast) -> list[NodeModel]:
    """Model the node that the NodePool would launch today, and one that is to be replaced.

    A node that has drifted already may have what the NodePool's template no longer gives.
    """
    facts, pool, launched = forecast.before, of.edit.before, NodeModel()
    assert pool
    if node_claim := next(iter(of.replaced or of.node_claims), None):
        joined = (n for n in facts.inventory.team_nodes() if n.name == node_name(node_claim))
        given = [key for key in node_claim.labels if not is_open(facts, pool, key)]
        labels = next(joined, node_claim).labels
        launched = NodeModel(labels, node_claim.spec.get("taints", []), given)
    todays = _next_node(facts, pool, launched)
    return [todays, launched] if of.replaced else [todays]


def _next_node(facts: ClusterFacts, pool: Obj, like: NodeModel) -> NodeModel:
    required = {each["key"] for each in groups.requirements(pool)}
    labels = {k: v for k, v in like.labels.items() if k in required or k not in like.given}
    labels |= {OS: _os_of(facts, pool), POOL: pool.name}
    for each in groups.requirements(pool):
        key, values = each["key"], each.get("values", []) if each["operator"] == "In" else []
        if values and not (key in labels and groups.admits(pool, key, labels[key])):
            labels[key] = next((v for v in values if groups.admits(pool, key, v)), values[0])
    given = {key for key in required if not is_open(facts, pool, key)}
    return NodeModel(labels, groups.template(pool).get("taints", []), given)


def _os_of(facts: ClusterFacts, pool: Obj) -> str:
    is_windows = facts.class_of(pool, "windows") or not groups.admits(pool, OS, "linux")
    return "windows" if is_windows else "linux"


def _accelerators_of(facts: ClusterFacts, pool: Obj) -> set[str]:
    own = (group for group in facts.groups if group.pool and group.name == pool.name)
    return {name for group in own for name in group.accelerators}


def _has_built_in_plugin(facts: ClusterFacts, pool: Obj) -> bool:
    provider, node_class = facts.provider_of(pool), facts.class_of(pool)
    if not (provider and node_class):
        return False
    system = provider.system(node_class)
    return any(provider.has_built_in_plugin(system, each) for each in _accelerators_of(facts, pool))


def _offers_devices(daemon_set: Obj) -> bool:
    name, pod = daemon_set.name, pod_template(daemon_set)
    return is_plugin(name, pod) or is_claim_driver(name, pod)


def _programs(daemon_set: Obj) -> set[str]:
    """An agent may have a DaemonSet for each architecture, whose images differ in their tags."""
    return {image.rpartition("/")[2].partition(":")[0] for image in pod_template(daemon_set).images}
