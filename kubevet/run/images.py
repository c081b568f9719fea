"""The images that a run pulls, by its plans. It cannot foresee those of a team's own templates."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kubevet.accelerators.images import accelerator_images
from kubevet.cluster import kinds
from kubevet.cluster.pod_templates import pod_parts
from kubevet.discovery.facts import ClusterFacts
from kubevet.manifests.manifest import read_manifest
from kubevet.run.cases import Case
from kubevet.settings import Settings


@dataclass(frozen=True, order=True)
class Image:
    source: str
    pulled: str
    """A pod names this. It differs from the source if `images.mirror` applies to the image."""


def images_of(case: Case, facts: ClusterFacts, settings: Settings, folder: Path) -> list[Image]:
    """`folder` is the suite's, to which the paths of its manifests are relative."""
    unmirrored = settings.images.model_copy(update={"mirror": None})
    sources = _names(case, facts, settings.model_copy(update={"images": unmirrored}), folder)
    return sorted(set(map(Image, sources, _names(case, facts, settings, folder))))


def _names(case: Case, facts: ClusterFacts, settings: Settings, folder: Path) -> Iterator[str]:
    demand, images = case.demand, settings.images.resolved()
    if "read-only" in demand.tags:
        return
    # Even where no pod runs this image, admission sees it in the Job by which a sandbox expires.
    yield images["busybox"]
    if any(need.shape.os == "windows" for need in case.plan.nodes):
        yield images["windows"]
    if "large-image" in demand.capabilities and settings.eviction.large_image:
        yield settings.eviction.large_image
    yield from accelerator_images(demand, case.plan, facts, settings)
    for path in case.plan.manifests:
        for each in read_manifest(folder, path, settings.workloads.allow).objects:
            for pod in pod_parts(each):
                yield from filter(None, kinds.POD(pod).images)
