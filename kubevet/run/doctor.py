"""What a run would find on a cluster, and do there. It stores nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Json
from kubevet.discovery.extension import basic_rights, powerful_rights
from kubevet.discovery.groups import UNGROUPED
from kubevet.discovery.permissions import FOR_PULL_SECRETS
from kubevet.errors import Absent, Inconclusive, KubevetError
from kubevet.planning.defaults import SAMPLE
from kubevet.platforms.clouds import cloud_of
from kubevet.registry import EXTENSIONS, check_names_in
from kubevet.report import earlier, record
from kubevet.run import provenance
from kubevet.run.admission_check import AdmissionCheck, Obstacle
from kubevet.run.behave_adapter.launch import load_suite
from kubevet.run.cases import Case, planner_for, select_and_plan
from kubevet.run.estimate import estimate
from kubevet.run.findings import findings
from kubevet.run.images import Image, images_of
from kubevet.run.lanes import launches, plan_lanes
from kubevet.run.mistakes import check_suite
from kubevet.run.scope import check_scope
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.session import Session
from kubevet.scenario.templates import Templates
from kubevet.settings import Settings
from kubevet.settings.loading import KEYS
from kubevet.target import cloud_of_lab, name_of, reach

_ON_EXISTING_NODES = {"gpu-claims", "shared-gpus", "gpu-slices", "several-gpus"}
"""A cluster has these only while such a node is there, so nobody should be told to expect them."""


def examine(settings: Settings, behave_arguments: Sequence[str], jobs: int) -> Json:
    """Return the whole answer, as `doctor --json` prints it."""
    suite = load_suite(behave_arguments)
    check_names_in(settings)
    if settings.with_shipped:
        suite.add_shipped()
    warnings = check_suite(suite)
    client = reach(settings)
    planner = planner_for(suite, client, settings)
    facts, templates = planner.facts, Templates([ROOT / "templates"])
    cloud = cloud_of_lab(client, settings)
    session = Session("doctor", client, settings, facts, templates, simulated_cloud=cloud)
    _, cases = select_and_plan(suite, planner)
    check_scope(settings.scope, [case.result for case in cases], suite)
    running = [case for case in cases if not (case.plan.skip or case.plan.error)]
    by_kind = launches(plan_lanes(cases, jobs, settings.max_nodes))
    found = findings(facts, settings, warnings)
    platforms = [each for each in facts.platforms if each.name in found["platforms"]]
    images = {case: images_of(case, facts, settings, suite.folder) for case in running}
    every_image = sorted({image for its_own in images.values() for image in its_own})
    obstacles: dict[Case, Obstacle] = {}
    refused: dict[str, Obstacle] = {}
    with suppress(KubevetError):  # a missing right is listed with the others
        admission = AdmissionCheck(session)
        edition = {admission.edition()} - {"", *found["platforms"]}
        found["platforms"] += edition
        refused = admission.refused_images([each.pulled for each in every_image])
        obstacles = _obstacles(admission, session, running) | _refusals(images, refused)
        reasons = (f"{each.reason[0].upper()}{each.reason[1:]}" for each in obstacles.values())
        warnings += [*admission.warnings, *reasons, *_unknown_providers(session)]
    relevant = [each for each in EXTENSIONS if each in platforms or each not in facts.platforms]
    copies = any("/" in name for name in settings.workloads.pull_secrets)
    powerful = dict.fromkeys(r for rights in powerful_rights(relevant).values() for r in rights)
    basic = basic_rights(relevant) + (FOR_PULL_SECRETS if copies else [])
    basic = [*dict.fromkeys([*basic, *(right for c in cases for right in c.plan.missing_rights)])]
    present = {name for case in running for name in case.demand.capabilities}
    admitted = [case for case in running if case not in obstacles]
    return {
        "cluster": name_of(settings),
        "version": client.version,
        "found": found,
        "warnings": list(dict.fromkeys([*warnings, *_empty_selectors(session)])),
        "scenarios": [_scenario(case, obstacles.get(case)) for case in cases],
        "capabilities": sorted(
            present
            - _ON_EXISTING_NODES
            - {"ordinary-nodes"}  # It adds nothing to `karpenter` and `linux`.
            - _transient_capabilities(settings, found)
            - {n for c in cases for n in c.plan.absent}
        ),
        "launches": {
            "nodes": by_kind.total(),
            "at_once": min(by_kind.total(), settings.max_nodes),
            "machines": dict(by_kind.most_common()),
            "unshared": sum(case.plan.node_count for case in running),
            "kinds": dict(Counter(k for c in running for k in c.plan.launches).most_common()),
        },
        "estimate": asdict(
            estimate(admitted, facts, settings, jobs, _earlier_runs(client, settings))
        ),
        "images": [_image(each, refused.get(each.pulled)) for each in every_image],
        "missing_permissions": list(map(str, facts.inventory.denied(basic))),
        "missing_powerful_permissions": list(map(str, facts.inventory.denied(list(powerful)))),
        "cloud": _cloud(session),
    }


def _obstacles(
    admission: AdmissionCheck, session: Session, cases: list[Case]
) -> dict[Case, Obstacle]:
    """Find the scenarios whose pods a dry run shows to be refused or held."""
    with_pods = [case for case in cases if "read-only" not in case.demand.tags]
    if obstacle := admission.obstacle():
        return dict.fromkeys(with_pods, obstacle)
    found: dict[Case, Obstacle] = {}
    for accelerator in session.facts.accelerators:
        its_own = [case for case in with_pods if accelerator.name in case.demand.tags]
        if its_own and (obstacle := admission.obstacle_on(accelerator)):
            found |= dict.fromkeys(its_own, obstacle)
    return found


def _refusals(
    images: dict[Case, list[Image]], refused: dict[str, Obstacle]
) -> dict[Case, Obstacle]:
    return {
        case: refused[image.pulled]
        for case, its_own in images.items()
        for image in its_own
        if image.pulled in refused
    }


def _image(image: Image, refusal: Obstacle | None) -> Json:
    return {
        "source": image.source,
        "mirror": image.pulled if image.pulled != image.source else None,
        "refused": refusal.reason if refusal else "",
    }


def _earlier_runs(client: Client, settings: Settings) -> list[record.Run]:
    """Read the runs of this cluster that a run would find in its reports folder."""
    run = provenance.new_record(settings.context)
    run.target = provenance.target_of(settings)
    provenance.add_settings(run.origin, settings)
    provenance.identify(run.target, client)
    return list(earlier.runs_before(run, Path(settings.reports)).values())


def _cloud(session: Session) -> Json | None:
    """Try the cloud's rights as dry runs, if `cloud.provider` names this cluster's cloud."""
    try:
        cloud = cloud_of(session)
    except (Absent, KubevetError):  # the scenarios' plans say why
        return None
    answer: Json = {"name": cloud.name, "missing_permissions": [], "problem": ""}
    try:
        answer["missing_permissions"] = cloud.denied()
        nodes = islice(session.client.each(kinds.NODE, limit=SAMPLE), SAMPLE)
        ids = [*filter(None, map(cloud.id_of, nodes))]
        if ids and not answer["missing_permissions"] and not cloud.knows(ids):
            answer["problem"] = cloud.not_the_clusters("the cluster's nodes")
    except Inconclusive as trouble:
        answer["problem"] = scrubbed(trouble.cause)
    return answer


def _transient_capabilities(settings: Settings, found: Json) -> set[str]:
    """Name the capabilities that rest on nodes which come and go with the load."""
    scaled = any(g["accelerators"] and g["name"] != UNGROUPED for g in found["node_groups"])
    if settings.gpu.selector or not (scaled or found["autoscaler_groups"]):
        return {"gpu-nodes"}
    only_those = set() if "gpu.pool" in found["settings"] else {"gpu", "mixed-machines"}
    return {"gpu-nodes", "gpu-selector", *only_those}


def _scenario(case: Case, obstacle: Obstacle | None) -> Json:
    plan, result = case.plan, case.result
    will = "fail" if plan.error else "skip" if plan.skip else "run"
    return {
        "name": result.name,
        "file": result.file,
        "judges": result.judges,
        "will": obstacle.will if obstacle else will,
        "reason": obstacle.reason if obstacle else plan.error or plan.skip,
        "nodes": list(map(str, plan.nodes.values())),
        "may_launch": plan.node_count,
    }


def _unknown_providers(session: Session) -> Iterator[str]:
    for kind in session.facts.unknown_providers:
        yield (
            f"kubevet does not know the Karpenter provider of {kind}: "
            "it judges the team's pools, and makes none of its own."
        )


def _empty_selectors(session: Session) -> Iterator[str]:
    for section, _, name in (key.partition(".") for key in KEYS):
        values = getattr(session.settings, section)
        if name in ("selector", "remove_pods") and name in values.model_fields_set:
            kind, selector = kinds.NODE if name == "selector" else kinds.POD, getattr(values, name)
            with suppress(KubevetError):  # a missing right is listed with the others
                if not session.client.first(kind, labels=selector):
                    unless = (
                        " That is right only for a group at zero." if name == "selector" else ""
                    )
                    yield f"{section}.{name} matches no {kind.name.lower()}: {selector}.{unless}"
