"""A scenario's demand: from its steps, the manifests that they name, and the suite's hooks."""

import math
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

from kubevet.errors import KubevetError
from kubevet.manifests.manifest import Manifest, ManifestPath, can_be_made, read_manifest
from kubevet.planning.demand import UNDECLARED, Declaration, DeclaredStep, Demand, Need, demand_of
from kubevet.run.behave_adapter.entry import Entry
from kubevet.run.behave_adapter.steps import phrases_giving
from kubevet.run.behave_adapter.suite import Suite
from kubevet.settings import Settings


def scenario_demand(suite: Suite, entry: Entry, settings: Settings) -> Demand:
    hooks = [DeclaredStep("a hook", Declaration(UNDECLARED))] if suite.has_own_before_hooks else []
    steps = [*hooks, *entry.declared_steps()]
    return steps_demand(steps, entry.result.tags, suite.folder, settings)


def steps_demand(
    steps: Iterable[DeclaredStep], tags: Collection[str], folder: Path, settings: Settings
) -> Demand:
    """Each manifest that a step names counts as one more step. Its path is relative to `folder`."""
    expanded, manifests, errors = list[DeclaredStep](), list[Manifest](), list[str]()
    for step in steps:
        expanded.append(step)
        for path in (each for each in step.arguments.values() if isinstance(each, ManifestPath)):
            try:
                manifest = read_manifest(folder, path, settings.workloads.allow)
            except KubevetError as error:
                errors.append(str(error))
                continue
            manifests.append(manifest)
            expanded.append(DeclaredStep(step.text, Declaration(Need(lone_pods=manifest.nodes))))
    demand = demand_of(expanded, tags, phrases_giving)
    demand.errors += errors
    demand.guards += [partial(can_be_made, each) for each in manifests]
    demand.manifests = [each.path for each in manifests]
    demand.manifest_nodes = math.ceil(sum(each.nodes for each in manifests))
    return demand
