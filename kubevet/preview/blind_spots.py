"""What a preview cannot tell about a change."""

from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.pod_templates import pod_parts
from kubevet.cluster.selectors import satisfies_all
from kubevet.cluster.taints import written
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.pool_labels import with_normalised_keys
from kubevet.preview.forecast import Forecast


def of_new_nodes(forecast: Forecast) -> Iterator[str]:
    """Only a launch can show these, so a rehearsal settles them."""
    facts = forecast.before
    nodes = [each for each in facts.inventory.team_nodes() if POOL in each.labels]
    for edit in (each.edit for each in forecast.touched):
        if not (after := edit.after):
            continue
        template = groups.template(after)
        for taint in template.get("startupTaints", []):
            if taint["key"] not in facts.startup_taints:
                yield f"whether anything removes the start-up taint {written(taint)} of {after}"
        old = _of_instance(facts, edit.before) if edit.before else []
        new = _of_instance(facts, after)
        has_new_requirement = any(each not in old for each in new)
        if has_new_requirement and not any(satisfies_all(node.labels, new) for node in nodes):
            yield f"whether the cloud has an instance type for {after}, as no node is of one"


def _of_instance(facts: ClusterFacts, pool: Obj) -> list[Json]:
    provider = facts.provider_of(pool)
    listed = with_normalised_keys(groups.requirements(pool))
    return [each for each in listed if provider and provider.chooses_instances(each["key"])]


def of_karpenter(facts: ClusterFacts, others: list[Json]) -> Iterator[str]:
    """Name the further objects in the files that may change Karpenter itself."""
    deployments = facts.inventory.team_objects(kinds.DEPLOYMENT)
    running = {image for each in deployments for image in _images(each.raw)}
    for each in others:
        is_another_version = any("karpenter" in image for image in _images(each) - running)
        is_its_chart = "chart" in (text := str(each.get("spec"))) and "karpenter" in text
        has_pods = any(pod_parts(each))
        if (
            is_another_version
            or "karpenter" in each["apiVersion"]
            or (is_its_chart and not has_pods)
        ):
            yield f"{each['kind']} {each['metadata']['name']}"


def _images(workload: Json) -> set[str]:
    containers = (c for pod in pod_parts(workload) for c in pod["spec"].get("containers") or [])
    return {str(each.get("image")) for each in containers if isinstance(each, dict)}
