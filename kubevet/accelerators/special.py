"""The machines for promises that need a certain kind of GPU: claimed, shared, cut, or several."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from kubevet.accelerators import claims, counts, team
from kubevet.accelerators.components import installed_plugin, is_exporter
from kubevet.accelerators.known import GPU, NVIDIA
from kubevet.accelerators.names import MIG, NVIDIA_GPU
from kubevet.accelerators.published import by_plugin, with_published
from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import OS, POOL
from kubevet.cluster.objects import Json, Node, Obj, dig
from kubevet.diagnosis.cleanup import leaving
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Absent
from kubevet.planning.node_groups import is_large
from kubevet.settings.values import parse_selector

LARGE_NVIDIA = replace(NVIDIA, cpus=64)
"""The smallest instances with several GPUs have 48 or 64 vCPUs."""
MOST_SLICES = 7
_SHARING = re.compile(r"timeSlicing|time-slicing|\bmps\b")


def _nodes(facts: ClusterFacts, suits: Callable[[Node], object]) -> list[Node]:
    """A setting that says where the GPU scenarios run confines these too."""
    gpu = facts.settings.gpu
    named = [*filter(None, [gpu.selector, gpu.pool and f"{POOL}={gpu.pool}"])]
    selectors = filter(None, [*named, gpu.extra_selector]) if named else [f"{OS}!=windows"]
    found = {node.name: node for each in selectors for node in team.gpu_nodes_among(facts, each)}
    return [node for node in found.values() if not leaving(node) and suits(node)]


def _lacking(facts: ClusterFacts, what: str) -> Absent:
    gpu = facts.settings.gpu
    if gpu.selector or gpu.pool:
        return Absent(f"no GPU node that the settings name {what}; add one to gpu.extra_selector")
    return Absent(f"no GPU node {what}; it runs while there is one")


def require_claims(facts: ClusterFacts) -> None:
    if facts.client.serves(kinds.RESOURCE_CLAIM) and not claims.in_use(facts):
        raise Absent("no driver serves GPUs by resource claim")
    claims.require(facts)


def with_claims(facts: ClusterFacts) -> list[Node]:
    """Not a node that a plugin serves too: there a claim could get a GPU that is in use."""
    require_claims(facts)
    if nodes := _nodes(facts, lambda node: claims.serve(facts, node) and not by_plugin(node)):
        return nodes
    raise _lacking(facts, "serves resource claims")


def launchable_like(facts: ClusterFacts, node: Node) -> list[Json]:
    """What a pod asks for to have another such machine launched. Empty if none may be."""
    (group,) = (each for each in facts.groups if node in each.accelerated.get(GPU, []))
    anything = "expensive" in facts.settings.allow
    provider = facts.provider_of(group.pool) if group.pool else None
    if not (provider or (group.scaled and (anything or not is_large(node)))):
        return []
    small = provider.small() if provider and not anything else []
    return [*parse_selector(f"{group.label}={group.name}"), *small]


def _shares(facts: ClusterFacts, node: Node) -> int | None:
    return counts.shares(node, promised=facts.settings.gpu.shares)


def _alike(nodes: list[Node], resource_on: Callable[[Node], str]) -> list[Node]:
    """One pod can ask for one resource only."""
    return [node for node in nodes if resource_on(node) == resource_on(nodes[0])]


def shared(facts: ClusterFacts) -> list[Node]:
    """Empty where there is none now, but the usual GPU machines may come up shared."""
    known = _nodes(facts, lambda node: by_plugin(node) and (_shares(facts, node) or 0) > 1)
    if known or sharing_is_configured(facts):
        return _alike(known, counts.resource_on)
    if unknown := _nodes(facts, lambda node: _shares(facts, node) is None):
        return _alike(unknown, counts.resource_on)
    raise _lacking(facts, "shares its GPUs by time-slicing or MPS")


def sharing_is_configured(facts: ClusterFacts) -> bool:
    """By `gpu.shares`, by the plugin's configuration, or by the user data of a GPU pool."""
    if promised := facts.settings.gpu.shares:
        return promised > 1
    specs = [each.spec for each in filter(None, map(facts.class_of, team.gpu_pools(facts)))]
    for plugin in installed_plugin(facts, NVIDIA):
        for volume in pod_template(plugin).spec.get("volumes") or []:
            name = dig(volume, "configMap", "name")
            if name and (found := facts.client.find(kinds.CONFIG_MAP, name, plugin.namespace)):
                specs.append(found.raw.get("data") or {})
    return bool(_SHARING.search(json.dumps(specs).replace("\\n", " ")))


def slice_resource(node: Node) -> str:
    offered = {name: count for name, count in by_plugin(node).items() if name.startswith(MIG)}
    return max(sorted(offered), key=offered.__getitem__, default=NVIDIA_GPU)


def partitioned(facts: ClusterFacts) -> list[Node]:
    """With no label, only a pod can tell slices from time-slicing."""

    def has_slices(node: Node) -> bool:
        resource = slice_resource(node)
        several = by_plugin(node).get(resource, 0) > 1
        return several and (counts.declared_shares(node, resource) or 1) == 1

    nodes = _nodes(facts, has_slices)
    known = [node for node in nodes if counts.is_partitioned(node)]
    perhaps = [node for node in nodes if 1 < (counts.shares(node) or 0) <= MOST_SLICES]
    if known or (perhaps and not sharing_is_configured(facts)):
        return _alike(known or perhaps, slice_resource)
    raise _lacking(facts, "has a GPU that MIG cuts into several slices")


def with_several(facts: ClusterFacts) -> list[Node]:
    """Empty where there is none now, but a pool of our own may launch one."""

    def has_several(node: Node) -> bool:
        node = with_published(node, claims.devices(facts))
        whole = not counts.is_partitioned(node) and _shares(facts, node) in (1, None)
        return whole and node.allocatable.get(NVIDIA_GPU, 0) > 1

    if nodes := _nodes(facts, has_several):
        return [node for node in nodes if by_plugin(node)] or nodes
    if team.gpu_way(facts) != "own" or sharing_is_configured(facts):
        raise _lacking(facts, "has several whole GPUs that are not shared")
    if "expensive" not in facts.settings.allow:
        raise Absent("no node has several GPUs; to launch a large one, set allow=expensive")
    return []


def exporters(facts: ClusterFacts) -> list[Obj]:
    return [each for each in facts.daemon_sets if is_exporter(each.name, pod_template(each))]


def watched_way(facts: ClusterFacts) -> str:
    """As `gpu_way`, but never a pool of our own, whose taint keeps an exporter off."""
    if not exporters(facts):
        raise Absent("no DaemonSet runs NVIDIA's metrics exporter")
    if (way := team.gpu_way(facts)) != "own":
        return way
    return "pool" if team.gpu_pools(facts) else "selector"
