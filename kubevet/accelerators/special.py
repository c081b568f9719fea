"""The nodes for scenarios that need ResourceClaims, shared GPUs, MIG slices or several GPUs."""

import json
import re
from collections.abc import Callable

from kubevet.accelerators import claims, counts, mps, team_nodes
from kubevet.accelerators.names import MIG, NVIDIA_GPU
from kubevet.accelerators.published import by_plugin, with_published
from kubevet.accelerators.vendors.nvidia import NVIDIA
from kubevet.cluster import kinds
from kubevet.cluster.names import OS, POOL
from kubevet.cluster.objects import Json, Node
from kubevet.diagnosis.cleanup import leaving
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Absent
from kubevet.nodes.scaling import is_large
from kubevet.settings import Settings
from kubevet.settings.values import parse_selector

MOST_SLICES = 7
_SHARING = re.compile(r"timeSlicing|time-slicing|\bmps\b")


def _nodes(facts: ClusterFacts, settings: Settings, suits: Callable[[Node], object]) -> list[Node]:
    """List the suitable GPU nodes, within `gpu.selector` or `gpu.pool` if either is set."""
    gpu = settings.gpu
    named = [*filter(None, [gpu.selector, gpu.pool and f"{POOL}={gpu.pool}"])]
    selectors = filter(None, [*named, gpu.extra_selector]) if named else [f"{OS}!=windows"]
    found = {
        node.name: node for each in selectors for node in team_nodes.gpu_nodes_among(facts, each)
    }
    return [node for node in found.values() if not leaving(node) and suits(node)]


def lacking(settings: Settings, what: str) -> Absent:
    gpu = settings.gpu
    if gpu.selector or gpu.pool:
        return Absent(f"no GPU node that the settings name {what}; add one to gpu.extra_selector")
    return Absent(f"no GPU node {what}; it runs while there is one")


def require_claims(facts: ClusterFacts) -> None:
    if facts.inventory.serves(kinds.RESOURCE_CLAIM) and not claims.in_use(facts):
        raise Absent("no driver serves GPUs by resource claim")
    claims.require(facts)


def with_claims(facts: ClusterFacts, settings: Settings) -> list[Node]:
    """Leave out nodes with a device plugin too, where a ResourceClaim could get a GPU in use."""
    require_claims(facts)
    nodes = _nodes(facts, settings, lambda node: claims.serve(facts, node) and not by_plugin(node))
    if not nodes:
        raise lacking(settings, "serves resource claims")
    return nodes


def launchable_like(facts: ClusterFacts, settings: Settings, node: Node) -> list[Json]:
    """Return the node affinity that would launch another such node, if one may be launched."""
    (group,) = (each for each in facts.groups if node in each.accelerated.get(NVIDIA.name, []))
    anything = "expensive" in settings.allow
    provider = facts.provider_of(group.pool) if group.pool else None
    if not (provider or (group.scaled and (anything or not is_large(node)))):
        return []
    small = provider.small() if provider and not anything else []
    return [*parse_selector(f"{group.label}={group.name}"), *small]


def _shares(settings: Settings, node: Node) -> int | None:
    return counts.shares(node, promised=settings.gpu.shares)


def _alike(nodes: list[Node], resource_on: Callable[[Node], str]) -> list[Node]:
    """Keep the nodes that offer the first node's resource, since a pod asks for only one."""
    return [node for node in nodes if resource_on(node) == resource_on(nodes[0])]


def shared(facts: ClusterFacts, settings: Settings) -> list[Node]:
    """The list is empty if no node shares its GPUs now, but a new GPU node may."""
    known = _nodes(
        facts, settings, lambda node: by_plugin(node) and (_shares(settings, node) or 0) > 1
    )
    if known or sharing_is_configured(facts, settings):
        return _alike(known, counts.resource_on)
    if unknown := _nodes(facts, settings, lambda node: _shares(settings, node) is None):
        return _alike(unknown, counts.resource_on)
    raise lacking(settings, "shares its GPUs by time-slicing or MPS")


def sharing_is_configured(facts: ClusterFacts, settings: Settings) -> bool:
    """Look at `gpu.shares`, the device plugin's configuration, and the GPU pools' user data."""
    if promised := settings.gpu.shares:
        return promised > 1
    classes = map(facts.class_of, team_nodes.gpu_pools(facts, settings))
    specs = [each.spec for each in classes if each] + mps.plugin_configurations(facts)
    return bool(_SHARING.search(json.dumps(specs).replace("\\n", " ")))


def slice_resource(node: Node) -> str:
    offered = {name: count for name, count in by_plugin(node).items() if name.startswith(MIG)}
    return max(sorted(offered), key=offered.__getitem__, default=NVIDIA_GPU)


def partitioned(facts: ClusterFacts, settings: Settings) -> list[Node]:
    """Find nodes with MIG slices. Without a label, only a pod can tell MIG from time-slicing."""

    def has_slices(node: Node) -> bool:
        resource = slice_resource(node)
        several = by_plugin(node).get(resource, 0) > 1
        return several and (counts.declared_shares(node, resource) or 1) == 1

    nodes = _nodes(facts, settings, has_slices)
    known = [node for node in nodes if counts.is_partitioned(node)]
    perhaps = [node for node in nodes if 1 < (counts.shares(node) or 0) <= MOST_SLICES]
    if known or (perhaps and not sharing_is_configured(facts, settings)):
        return _alike(known or perhaps, slice_resource)
    raise lacking(settings, "has a GPU that MIG cuts into several slices")


def with_several(facts: ClusterFacts, settings: Settings) -> list[Node]:
    def has_several(node: Node) -> bool:
        node = with_published(node, claims.devices(facts))
        whole = not counts.is_partitioned(node) and _shares(settings, node) in (1, None)
        return whole and node.allocatable.get(NVIDIA_GPU, 0) > 1

    nodes = _nodes(facts, settings, has_several)
    return [node for node in nodes if by_plugin(node)] or nodes
