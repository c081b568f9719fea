"""Healthy clusters that refuse, change or add things in a new namespace."""

import json
from contextlib import contextmanager

import pytest
from mesh import PROBE, mutating
from sites import CLOUD, GPU_SMOKE, named, new_site

from kubevet.cluster.errors import ApiError
from kubevet.lab.faults.rules import rule
from kubevet.settings.schema import Images

EVICTION_SMOKE = "--tags=@smoke and @eviction"
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "probe"}}
SPEC = "(object.kind == 'Pod' ? object.spec : object.spec.template.spec)"
EVERY = f"({SPEC}.containers + {SPEC}.?initContainers.orValue([]))"
USUAL = (
    f"{EVERY}.all(c, has(c.resources.requests) && has(c.resources.limits)"
    " && has(c.resources.requests.cpu) && has(c.resources.requests.memory)"
    " && has(c.resources.limits.memory) && c.securityContext.readOnlyRootFilesystem)"
    f" && {SPEC}.containers.all(c, has(c.livenessProbe) && has(c.readinessProbe))"
)
CUDA_POD = PROBE | {"spec": {"containers": [{"name": "main", "image": Images().cuda}]}}
SIDECAR = {"name": "proxy", "image": "mesh/proxy:1"}


@contextmanager
def ruled(site, resources, expression, message, probe=PROBE):
    def refuses():
        try:
            site.client.create(probe, dry_run=True)
        except ApiError:
            return True
        return False

    made = [site.client.create(each) for each in rule("rule", resources, expression, message)]
    site.lab.wait(refuses, "rule")
    try:
        yield
    finally:
        for each in made:
            site.client.delete(each)
        site.lab.wait(lambda: not refuses(), "rule's end")


def doctor(site, *words):
    return json.loads(site.command("doctor", "--json", *words).ends(0).output)


@pytest.mark.long
def test_the_smoke_passes_where_limits_probes_and_a_read_only_root_are_demanded(site):
    with ruled(site, "pods jobs deployments statefulsets", USUAL, "be thorough"):
        assert doctor(site)["warnings"] == []
        site.run("--jobs=4", "--tags=@smoke").passes()


@pytest.mark.long
def test_under_those_rules_a_full_run_skips_only_what_they_forbid_and_quotes_them(site):
    with ruled(site, "pods jobs deployments statefulsets", USUAL, "be thorough"):
        run = site.run("--jobs=12", CLOUD).ends(3).run
    skipped = [each for each in run.scenarios if each.status != "passed"]
    assert [(each.name, each.message) for each in skipped if "thorough" not in each.message] == []
    assert {each.file.rpartition("/")[2] for each in skipped} <= {
        "memory_pressure.feature",  # its pods must have no limit
        "teamwork.feature",  # it runs the team's own image too
        "accelerators.feature",  # a device plugin of ours
        "fit_gpus.feature",  # the team's own image gets no limit, as only the team knows its needs
    }


@pytest.mark.long
def test_a_rule_that_only_a_setting_can_meet_is_quoted_by_doctor_and_by_the_run(site):
    owned = "'owner' in object.metadata.?labels.orValue({})"
    with ruled(site, "namespaces", owned, "name an owner", NAMESPACE):
        (warning,) = doctor(site)["warnings"]
        assert "refuses kubevet's Namespace" in warning
        skipped = site.run(EVICTION_SMOKE).ends(3).only
        assert skipped.skip_kind == "not allowed"
        assert all("name an owner" in each for each in (warning, skipped.message))
        assert "name an owner" in site.run(EVICTION_SMOKE, "-Dexpect=linux").ends(1).only.message
        assert doctor(site, "-Dworkloads.labels=owner=platform")["warnings"] == []


@pytest.mark.parametrize(
    ("selection", "status"),
    [
        (named("A calculation on the GPU"), 0),
        ("--tags=not @windows", 3),
    ],
)
@pytest.mark.long
def test_a_sidecar_that_cannot_be_declined_fails_nothing(site, selection, status):
    with mutating(site, [{"op": "add", "path": "/spec/containers/0", "value": SIDECAR}]):
        assert "adds the container proxy" in doctor(site)["warnings"][0]
        run = site.run("--jobs=12", selection, CLOUD).ends(status).run
    for skipped in (each for each in run.scenarios if each.status != "passed"):
        assert "security-groups" in skipped.tags
        harm = (
            "keep a Job from finishing" if "finished job" in skipped.name else "carry its traffic"
        )
        assert f"proxy to every pod, which may {harm}" in skipped.message
    assert any("added to its pods: the container proxy" in str(e.notes) for e in run.scenarios)


@pytest.mark.long
@pytest.mark.parametrize(
    ("change", "selection", "words"),
    [
        (("/spec/nodeSelector", {"tier": "apps"}), GPU_SMOKE, "adds the node selector tier=apps"),
        (
            ("/spec/containers/0/resources", {"limits": {"memory": "2Gi"}}),
            named("A greedy pod is evicted on Linux"),
            "a pod that asks for no resources is given",
        ),
    ],
)
def test_a_change_that_spoils_a_scenario_is_named(site, change, selection, words):
    with mutating(site, [{"op": "add", "path": change[0], "value": change[1]}]):
        assert words in site.run(selection, "-Dtimeouts.max=20s").ends(3).only.message


@pytest.mark.long
@pytest.mark.parametrize(
    ("platform", "words", "edition"),
    [
        ("gke", "GKE Warden rejected it: [denied by autogke-no-write-mode-hostpath]", "Autopilot"),
        ("aks-nap", "aks-managed-baseline-hostpath-volumes: not allowed", "AKS Automatic"),
    ],
)
def test_an_edition_is_known_by_its_refusals_which_are_not_the_owners_to_lift(
    platform, words, edition
):
    volumes = "object.spec.?volumes.orValue([])"
    forbidden = f"size({volumes}) > 0 && object.metadata.namespace == 'default'"
    forbidden += " || 'nvidia.com/gpu' in object.spec.containers[0].resources.?limits.orValue({})"
    probe = PROBE | {"spec": PROBE["spec"] | {"volumes": [{"name": "v", "emptyDir": {}}]}}
    with new_site(platform=platform) as site:
        assert edition not in str(doctor(site)["found"]["platforms"])
        with ruled(site, "pods", f"!({forbidden})", words, probe):
            assert edition in str(doctor(site)["found"]["platforms"])
            skipped = site.run(GPU_SMOKE).ends(3).only
    assert skipped.skip_kind == "not offered"
    assert edition in skipped.message
    assert words in skipped.message


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "will", "words"),
    [
        ("pods-denied", "skip", "the ValidatingAdmissionPolicy cost-centre refuses"),
        ("queue-holds-all", "skip", "is suspended"),
        ("webhook-down", "fail", "failed calling webhook"),
        ("runtime-class-missing", "fail", 'RuntimeClass "nvidia" not found'),
    ],
)
def test_doctor_promises_no_run_that_its_dry_run_saw_stopped(fault, will, words):
    with new_site(platform="eks-karpenter", faults=[fault]) as site:
        done = site.command("doctor", "--json", GPU_SMOKE).ends(int(will == "fail"))
        (scenario,) = json.loads(done.output)["scenarios"]
        assert (scenario["will"], words in scenario["reason"]) == (will, True)
        result = site.run(GPU_SMOKE, "-Dtimeouts.max=10s").wait().only
        assert result.status == {"skip": "skipped", "fail": "failed"}[will]


@pytest.mark.long
def test_doctor_names_each_image_that_a_rule_refuses_and_no_other(site):
    def refused(*words):
        answer = doctor(site, "--tags=@smoke", *words)
        skips = [each["reason"] for each in answer["scenarios"] if each["will"] == "skip"]
        return [each["source"] for each in answer["images"] if each["refused"]], skips

    defaults = Images()
    with ruled(site, "pods", f"{EVERY}.all(c, !c.image.startsWith('nvcr.io/'))", "no", CUDA_POD):
        images, (skip,) = refused()
        assert images == [defaults.cuda]
        assert f"refuses the image {defaults.cuda}" in skip
        assert refused("-Dimages.mirror=mirror.invalid") == ([], [])
    neither = f"{EVERY}.all(c, !c.image.contains('cuda') && !c.image.contains('busybox'))"
    with ruled(site, "pods", neither, "no", CUDA_POD):
        assert refused()[0] == [defaults.cuda, defaults.busybox]
    with ruled(site, "pods", "object.metadata.?labels.?team.hasValue()", "no", CUDA_POD):
        images, skips = refused()
        assert (images, len(skips)) == ([], 4)
