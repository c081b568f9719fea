"""What a run would find on a cluster, and do there. It stores nothing."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from kubevet.accelerators import serving, team
from kubevet.accelerators.known import ACCELERATORS, NAMES
from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import ScaledGroup
from kubevet.cluster.objects import Json
from kubevet.discovery.facts import ClusterFacts, selector_of
from kubevet.discovery.groups import UNGROUPED, Group, template
from kubevet.discovery.permissions import FOR_PULL_SECRETS
from kubevet.discovery.platform import basic_rights, powerful_rights
from kubevet.errors import Absent, Inconclusive, KubevetError
from kubevet.extensions import EXTENSIONS
from kubevet.planning import choices, node_groups, sources
from kubevet.planning.plan import check_expectations
from kubevet.platforms.clouds import cloud_of
from kubevet.run.admission_check import AdmissionCheck
from kubevet.run.behave_adapter.launch import load_suite
from kubevet.run.cases import Case, select_and_plan
from kubevet.run.lanes import launches, plan_lanes
from kubevet.run.slips import check_suite
from kubevet.scenario.scrubbing import scrubbed
from kubevet.settings import Settings
from kubevet.settings.loading import KEYS
from kubevet.target import cloud_of_lab, name_of, reach

T = TypeVar("T")
_ON_EXISTING_NODES = {"gpu-claims", "shared-gpus", "gpu-slices", "several-gpus"}
"""They hold only while such a node is there, so nobody should be told to expect them."""


def examine(settings: Settings, behave_arguments: Sequence[str], jobs: int) -> Json:
    """The whole answer, as `doctor --json` prints it."""
    suite = load_suite(behave_arguments)
    check_expectations(settings.expect)
    warnings = check_suite(suite)
    client = reach(settings)
    facts = ClusterFacts(client, settings, EXTENSIONS, cloud_of_lab(client, settings))
    _, cases = select_and_plan(suite, facts)
    running = [case for case in cases if not (case.plan.skip or case.plan.error)]
    by_kind = launches(plan_lanes(cases, jobs, settings.max_nodes))
    found = _found(facts, warnings)
    platforms = [each for each in facts.platforms if each.name in found["platforms"]]
    with suppress(KubevetError):  # a missing right is listed with the others
        admission = AdmissionCheck(facts)
        edition = {admission.edition()} - {"", *found["platforms"]}
        found["platforms"] += edition
        warnings += [*admission.warnings(), *_unknown_providers(facts)]
    relevant = [each for each in EXTENSIONS if each in platforms or each not in facts.platforms]
    copies = any("/" in name for name in settings.workloads.pull_secrets)
    powerful = dict.fromkeys(r for rights in powerful_rights(relevant).values() for r in rights)
    basic = basic_rights(relevant) + (FOR_PULL_SECRETS if copies else [])
    basic = [*dict.fromkeys([*basic, *(right for c in cases for right in c.plan.missing)])]
    present = {name for case in running for name in case.demand.capabilities}
    return {
        "cluster": name_of(settings),
        "version": facts.client.version,
        "found": found,
        "warnings": list(dict.fromkeys([*warnings, *_empty_selectors(facts)])),
        "scenarios": list(map(_scenario, cases)),
        "capabilities": sorted(
            present
            - _ON_EXISTING_NODES
            - {"ordinary-nodes"}  # It adds nothing to `karpenter` and `linux`.
            - _transient_capabilities(facts, found)
            - {n for c in cases for n in c.plan.absent}
        ),
        "launches": {
            "nodes": by_kind.total(),
            "at_once": min(by_kind.total(), settings.max_nodes),
            "machines": dict(by_kind.most_common()),
            "unshared": sum(case.plan.machines for case in running),
            "kinds": dict(Counter(k for c in running for k in c.plan.launches).most_common()),
        },
        "missing_permissions": list(map(str, facts.missing(basic))),
        "missing_powerful_permissions": list(map(str, facts.missing(list(powerful)))),
        "cloud": _cloud(facts),
    }


def _cloud(facts: ClusterFacts) -> Json | None:
    """None unless `cloud.provider` names this cluster's. Its rights are tried as dry runs."""
    try:
        cloud = cloud_of(facts)
    except (Absent, KubevetError):  # the scenarios' plans say why
        return None
    answer: Json = {"name": cloud.name, "missing_permissions": [], "problem": ""}
    try:
        answer["missing_permissions"] = cloud.denied()
        nodes = islice(facts.client.each(kinds.NODE, limit=choices.SAMPLE), choices.SAMPLE)
        ids = [*filter(None, map(cloud.id_of, nodes))]
        if ids and not answer["missing_permissions"] and not cloud.knows(ids):
            answer["problem"] = cloud.not_the_clusters("the cluster's machines")
    except Inconclusive as trouble:
        answer["problem"] = scrubbed(trouble.cause)
    return answer


def _transient_capabilities(facts: ClusterFacts, found: Json) -> set[str]:
    """Capabilities that rest on nodes which come and go with the load."""
    scaled = any(g["accelerators"] and g["name"] != UNGROUPED for g in found["node_groups"])
    if facts.settings.gpu.selector or not (scaled or found["autoscaler_groups"]):
        return {"gpu-nodes"}
    only_those = set() if "gpu.pool" in found["settings"] else {"gpu", "mixed-machines"}
    return {"gpu-nodes", "gpu-selector", *only_those}


def _scenario(case: Case) -> Json:
    plan, result = case.plan, case.result
    will = "fail" if plan.error else "skip" if plan.skip else "run"
    facts = {"name": result.name, "file": result.file, "judges": result.judges}
    return facts | {"will": will, "reason": plan.error or plan.skip}


def _found(facts: ClusterFacts, warnings: list[str]) -> Json:
    def read(find: Callable[[], T], otherwise: T) -> T:
        try:
            return find()
        except Absent:
            return otherwise
        except KubevetError as error:
            warnings.append(str(error))
            return otherwise

    def to_fill() -> str | None:
        try:
            sources.new_machines(facts)
        except Absent:
            return choices.spare_nodes(facts, "linux")[0].name
        return None

    client, groups = facts.client, read(lambda: facts.groups, list[Group]())
    chosen: dict[str, Callable[[], str | None]] = {
        "machines.node_class": lambda: facts.node_class().name,
        "gpu.machines": lambda: team.gpu_way(facts) if groups else None,
        "gpu.pool": lambda: team.first_pool(facts).name,
        "gpu.selector": lambda: team.first_group(facts),
        "cleanup.pool": lambda: choices.cleanup_pool(facts).name,
        "cleanup.selector": lambda: node_groups.launching_group(facts).selector,
        "cleanup.storage_class": lambda: facts.storage_class().name,
    }
    return {
        "platforms": [
            p.name for p in facts.platforms if read(partial(p.recognises, facts.glance), False)
        ],
        "karpenter": client.serves(kinds.NODE_POOL),
        "autoscaler_groups": [
            {"name": each.name, "nodes": each.size, "room": each.room, "backoff": each.backoff}
            for each in read(lambda: facts.scaled, list[ScaledGroup]())
        ],
        "pools": [_group(group) for group in groups if group.pool],
        "node_groups": [_group(group) for group in groups if not group.pool],
        "devices": {
            name: how
            for name in reversed(NAMES)
            if (how := read(partial(serving.describe, facts, ACCELERATORS[NAMES[name]]), ""))
        },
        "settings": {key: value for key, find in chosen.items() if (value := read(find, None))},
        "node_to_fill": read(to_fill, None),
    }


def _group(group: Group) -> Json:
    facts = {"name": group.name, "nodes": group.size, "accelerators": sorted(group.accelerators)}
    if group.pool:
        reference = template(group.pool).get("nodeClassRef", {})
        return facts | {"node_class": f"{reference.get('kind')} {reference.get('name')}"}
    selectable = group.label or group.accelerated
    return facts | {"selector": selector_of(group, *group.accelerated) if selectable else None}


def _unknown_providers(facts: ClusterFacts) -> Iterator[str]:
    for pool in (each for each in facts.pools if not facts.provider_of(each)):
        reference = template(pool).get("nodeClassRef", {})
        yield (
            f"kubevet does not know the Karpenter provider of {reference.get('kind')}."
            f"{reference.get('group')}: it judges the team's pools, and makes none of its own."
        )


def _empty_selectors(facts: ClusterFacts) -> Iterator[str]:
    for section, _, name in (key.partition(".") for key in KEYS):
        values = getattr(facts.settings, section)
        if name in ("selector", "remove_pods") and name in values.model_fields_set:
            kind, selector = kinds.NODE if name == "selector" else kinds.POD, getattr(values, name)
            with suppress(KubevetError):  # a missing right is listed with the others
                if not facts.client.first(kind, labels=selector):
                    unless = (
                        " That is right only for a group at zero." if name == "selector" else ""
                    )
                    yield f"{section}.{name} matches no {kind.name.lower()}: {selector}.{unless}"
