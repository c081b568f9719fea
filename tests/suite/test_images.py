"""`doctor --images`, held against what a run's pods pull."""

import pytest
from cookbook import with_manifests
from sites import CLOUD, GPU_SMOKE, KUBEVET

from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.settings.schema import Images

pytestmark = pytest.mark.long
MIRROR = "-Dimages.mirror=mirror.invalid/cache"
DEFAULT = Images()


def listed(site, *words, **options):
    command = site.run("--images", *words, runner=[*KUBEVET, "doctor"], **options)
    return [line.split() for line in command.ends(0).output.splitlines()]


@pytest.mark.heavy
def test_the_whole_suite_pulls_just_the_images_that_are_listed(site):
    lines = listed(site, MIRROR, CLOUD)
    run = site.run("--jobs=24", MIRROR, CLOUD).wait().run
    pulled = {image for each in run.scenarios for image in each.images}
    # A run copies the cluster's own device plugins, whose images the cluster can pull already.
    theirs = {i for each in site.client.each(kinds.DAEMON_SET) for i in pod_template(each).images}
    assert {line[-1] for line in lines} == pulled - theirs


def test_only_a_default_image_has_a_place_in_the_mirror(site):
    assert listed(site, GPU_SMOKE, MIRROR, "-Dimages.cuda=ours.invalid/cuda:1") == [
        ["ours.invalid/cuda:1"],
        [DEFAULT.busybox, "mirror.invalid/cache/e2e-test-images/busybox:1.36.1-1"],
    ]


def test_a_private_cluster_gets_the_list_before_it_has_a_mirror(site):
    assert listed(site, GPU_SMOKE, "-Dimages.private=true") == [[DEFAULT.cuda], [DEFAULT.busybox]]
    assert listed(site, "--tags=@read-only") == []


def test_the_images_of_a_teams_manifest_are_listed(site, tmp_path):
    steps = 'Scenario: S\nGiven the manifest "manifests/database.yaml" is started as the workload'
    folder = with_manifests(tmp_path / "suite", f"{steps}\nThen the workload keeps running")
    manifest = folder / "manifests/database.yaml"
    manifest.write_text(manifest.read_text().replace(DEFAULT.busybox, "ours.invalid/database:1"))
    assert listed(site, cwd=folder) == [["ours.invalid/database:1"], [DEFAULT.busybox]]
