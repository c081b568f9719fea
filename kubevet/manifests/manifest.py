"""A team's manifest: reading it, and what it needs of the cluster. Nothing is changed here."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path

from kubevet.cluster.client import Client
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_parts, pod_sets
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import rights
from kubevet.errors import KubevetError, NotAllowed
from kubevet.manifests.exports import as_applied, is_made_by_the_cluster
from kubevet.manifests.files import objects_in
from kubevet.planning.affordable import (
    require_affordable_place,
    require_small_claim,
    require_small_pod,
)
from kubevet.planning.defaults import any_launch_is_possible
from kubevet.planning.needs import WHOLE_CLUSTER, Needs
from kubevet.planning.room import room_for
from kubevet.planning.sizing import nodes_for, scales, with_defaults
from kubevet.scenario import fence
from kubevet.scenario.allowed import (
    HOOKS,
    is_allowed_kind,
    refuse_existing_volumes,
    require_own_storage,
    require_small_disks,
)
from kubevet.scenario.budget import MALFORMED

WORKLOADS = ("Deployment", "StatefulSet", "Job", "JobSet", "LeaderWorkerSet")
_HOOK, _ARGO_HOOK = "helm.sh/hook", "argocd.argoproj.io/hook"
_REPLACED = ("Namespace", "PriorityClass")
"""The sandbox has its own of these."""
_ROUTES = ("Ingress", "Gateway", "HTTPRoute", "GRPCRoute", "Route", "VirtualService", "DNSEndpoint")
"""No step's check depends on these, since they bring traffic from outside the cluster."""


class ManifestPath(str):
    """A manifest's path as a step gives it, which is relative to the suite's own folder."""


@dataclass
class Manifest:
    path: str
    written: list[Json]
    """An installation would send these objects."""
    objects: list[Json]
    """These copies are made. The workloads come last."""
    left_out: list[Json]
    opt_ins: Sequence[str] = ()
    """With these in `workloads.allow`, all that a check could depend on would be made."""
    changes: Sequence[str] = ()
    nodes: Fraction = Fraction(0)
    """Its pods may take so many nodes."""

    @property
    def workloads(self) -> list[Json]:
        return list(filter(_is_workload, self.objects))


def titled(manifest: Json) -> str:
    return f"{manifest['kind']} {manifest['metadata']['name']}"


def read_manifest(folder: Path, path: str, allowed: Collection[str] = ()) -> Manifest:
    """`allowed` is the setting `workloads.allow`."""
    what = f"The manifest {path!r}"
    every = objects_in(folder, path)
    every = [as_applied(each) for each in every if not is_made_by_the_cluster(each, every)]
    # Of an object that is written twice, the last version stays, as with kubectl.
    last = {(titled(e), e["metadata"].get("namespace"), e["apiVersion"]): e for e in every}
    every = list(last.values())
    written = list(filter(_is_installed, every))
    wanted = [each for each in written if each["kind"] not in _REPLACED]
    for each in wanted:
        refuse_existing_volumes(each, f"{what}: the {titled(each)}")
    kept = [each for each in wanted if not _opt_in_for(each, allowed)]
    missed = [each for each in wanted if each not in kept and each["kind"] not in _ROUTES]
    for title, count in Counter(map(titled, kept)).most_common():
        if count > 1:
            raise KubevetError(
                f"{what} has the {title} {count} times, and all goes in one namespace."
            )
    if not any(map(_is_workload, kept)):
        has = ", ".join(map(titled, every[:8])) or "nothing"
        raise KubevetError(f"{what} has no workload ({', '.join(WORKLOADS)}). It has {has}.")
    # Whatever has pods comes last, so that no pod starts before its NetworkPolicy exists.
    objects = deepcopy(sorted(kept, key=lambda each: (_is_workload(each), any(pod_parts(each)))))
    left_out = [each for each in every if each not in kept]
    changes = [f"the {titled(e)} was left out" for e in left_out if e["kind"] not in _REPLACED]
    with suppress(*MALFORMED):
        changes += _hold_at_minimum(objects, allowed)
    if not any(count for each in filter(_is_workload, objects) for _, count in pod_sets(each)):
        raise KubevetError(f"{what} has workloads of 0 replicas only, so it would start no pod.")
    opt_ins = sorted({_opt_in_for(each, allowed) for each in missed})
    return Manifest(path, written, objects, left_out, opt_ins, changes, _nodes(objects, what))


def _nodes(objects: list[Json], what: str) -> Fraction:
    try:
        with suppress(*MALFORMED):
            return nodes_for(objects)
    except KubevetError as error:
        raise KubevetError(f"{what} has a faulty amount: {error}") from None
    return Fraction(0)


def _is_workload(manifest: Json) -> bool:
    return manifest["kind"] in WORKLOADS and any(pod_parts(manifest)) and not hooks_of(manifest)


def raise_to_minimum(workload: Json, others: Sequence[Json]) -> None:
    """Give it the replicas that an autoscaler among the `others` would give it at once."""
    for autoscaler in (each for each in others if scales(each, workload)):
        spec, least = workload["spec"], autoscaler["spec"].get("minReplicas") or 1
        if least > (spec.get("replicas") or 1):
            spec["replicas"] = least


def _hold_at_minimum(objects: list[Json], allowed: Collection[str]) -> Iterator[str]:
    """A workload starts at its autoscaler's minimum, and a busy start must not scale it up."""
    for workload, autoscaler in product(objects, objects):
        if scales(autoscaler, workload):
            spec, limits = workload["spec"], autoscaler["spec"]
            raise_to_minimum(workload, [autoscaler])
            spec["replicas"] = spec.get("replicas") or 1
            if "maxReplicas" not in allowed and limits["maxReplicas"] > spec["replicas"]:
                limits["maxReplicas"] = spec["replicas"]
                yield (
                    f"the {titled(autoscaler)} could not scale up, "
                    "as workloads.allow lacks maxReplicas"
                )


def _opt_in_for(manifest: Json, allowed: Collection[str]) -> str:
    """Name the entry that `workloads.allow` lacks for this object to be made, if it lacks one."""
    if not is_allowed_kind(manifest, allowed):
        return str(manifest["kind"])
    # A hook, such as a migration, is meant to change what the real workload uses.
    return HOOKS if hooks_of(manifest) and any(pod_parts(manifest)) and HOOKS not in allowed else ""


def hooks_of(manifest: Json) -> str:
    """Argo CD runs a hook of its own at each sync, and so at the first one too."""
    annotations = dig(manifest, "metadata", "annotations", default={})
    return str(annotations.get(_HOOK) or ("install" if _ARGO_HOOK in annotations else ""))


def _is_installed(manifest: Json) -> bool:
    """`helm template` also writes a chart's tests, and its hooks for other occasions."""
    return not (hooks := hooks_of(manifest)) or "install" in hooks


def refuse_existing(client: Client | Inventory, manifest: Manifest) -> None:
    for each in manifest.objects:
        kind = client.kind_of(each)
        if not kind.namespaced and client.find(kind, each["metadata"]["name"]):
            raise KubevetError(
                f"The manifest {manifest.path!r} has the {titled(each)}, which is in no namespace "
                "and exists already. It is left alone; take it out of the manifest."
            )


def can_be_made(manifest: Manifest, needs: Needs) -> None:
    """This is the guard of a scenario that starts the manifest."""
    cluster, wanted = needs.facts.inventory, []
    its_kinds = dict.fromkeys(map(cluster.kind_of, manifest.objects))
    for kind in its_kinds:
        own = kind.name in WORKLOADS or not kind.namespaced
        verbs = "get list watch create delete" if own else "create"
        wanted += rights(verbs, kind.plural, kind.group)
    if fence.EGRESS not in needs.settings.workloads.allow:
        wanted += rights("list watch create", "networkpolicies", "networking.k8s.io")
    if missing := list(cluster.denied(wanted)):
        needs.missing_rights += missing
        listed = ", ".join(map(str, missing))
        raise NotAllowed(f"the manifest {manifest.path!r} needs the right to {listed}")
    refuse_existing(cluster, manifest)
    for each in manifest.objects:
        require_own_storage(each, manifest.written, needs, titled_in(manifest, each))
    with suppress(*MALFORMED):  # The step checks this again, once the server has named the field.
        require_affordable(manifest, needs)
        if any_launch_is_possible(needs.facts, needs.settings):
            needs.manifest_nodes += nodes_for(manifest.objects, partial(room_for, needs.facts))
    if not all(kind.namespaced for kind in its_kinds):
        needs.locks.add(WHOLE_CLUSTER)  # Another scenario could make the same object.
    if not needs.launches:
        needs.launches.append("whatever the cluster's autoscaler adds for a manifest")


def require_affordable(manifest: Manifest, needs: Needs) -> None:
    facts, settings = needs.facts, needs.settings
    if any_launch_is_possible(facts, settings):
        for obj in manifest.objects:
            for template in pod_parts(obj):
                pod = with_defaults(template, manifest.objects)
                require_small_pod(facts, settings, pod, titled_in(manifest, obj))
                if not needs.node_needs:
                    require_affordable_place(facts, settings, pod)
    for obj in manifest.objects:
        require_small_claim(settings, obj, titled_in(manifest, obj))
    require_small_disks(manifest.objects, settings, f"the manifest {manifest.path!r}")


def titled_in(manifest: Manifest, obj: Json) -> str:
    return f"the {titled(obj)} in {manifest.path!r}"
