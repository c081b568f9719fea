"""Each edit is previewed and then applied. The NodeClaims that drift must be those named."""

import re

import pytest
import yaml
from either_karpenter import REAL, site_with
from preview_cases import BOTTLEROCKET, EDITS, SPEC, TEAM, TYPE, WORKLOADS, Edit, taint
from sites import CLOUD, upstream_crds

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import POOL, RUN
from kubevet.platforms.eks.names import EC2_CLASS
from kubevet.preview.copies import hash_key
from kubevet.report.preview import pools_of

ASKED = {"type": "Drifted", "status": "Unknown", "reason": "Asked", "message": ""}


def manifests(specs):
    for name, spec in specs.items():
        kind = kinds.NODE_POOL if "template" in spec else EC2_CLASS
        head = {"apiVersion": kind.api_version, "kind": kind.name}
        yield head | {"metadata": {"name": name}, "spec": spec}


def workload(name, pool, instance_type):
    labels = {"case": name}
    pod = {
        "nodeSelector": {POOL: pool, TYPE: instance_type},
        "tolerations": [
            {"key": k, "operator": "Exists"} for k in ("jobs", "spot", "nvidia.com/gpu")
        ],
        "containers": [{"name": "main", "image": "registry.lab.invalid/web:1"}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }


def has_been_seen(obj):
    generations = {each.get("observedGeneration") for each in obj.status.get("conditions", [])}
    return obj.ready and hash_key(obj) and generations <= {obj.metadata["generation"], None}


def apply(site, specs):
    """Replace each spec, and wait until Karpenter has hashed and resolved it anew."""
    for manifest in manifests(specs):
        kind, name = site.client.kind_of(manifest), manifest["metadata"]["name"]
        if not (live := site.client.find(kind, name)):
            site.client.create(manifest)
            continue
        without_hash = {k: v for k, v in live.annotations.items() if k != hash_key(live)}
        change = [
            {"op": "replace", "path": "/spec", "value": manifest["spec"]},
            {"op": "replace", "path": "/metadata/annotations", "value": without_hash},
        ]
        site.client.request("PATCH", live.path, change, content_type="application/json-patch+json")
    for kind in (EC2_CLASS, kinds.NODE_POOL):
        site.until(kind, lambda found: all(map(has_been_seen, found)))


def drifted(site):
    """Karpenter either clears or confirms a condition that is Unknown, so no wait is guessed."""

    def ask(claim):
        others = [each for each in claim.status["conditions"] if each["type"] != "Drifted"]
        return {"status": {"conditions": [*others, others[0] | ASKED]}}

    for each in site.client.each(kinds.NODE_CLAIM):
        site.client.rewrite(each, ask, part="status")
    answered = site.until(
        kinds.NODE_CLAIM, lambda found: all(c.condition("Drifted").reason != "Asked" for c in found)
    )
    return {each.status["nodeName"] for each in answered if each.condition("Drifted").true}


def misses(site, edit, folder, node_of):
    (folder / "change.yaml").write_text(yaml.safe_dump_all(manifests(specs := edit.specs())))
    asks_cloud = [CLOUD] if edit.replaces is None else []
    done = site.command("preview", folder / "change.yaml", *asks_cloud).wait()
    assert not done.run.leftovers
    assert {each.status for each in done.run.scenarios} <= {"passed", "failed"}, done.output
    summary = (done.reports / "summary.md").read_text()
    named = {node for node in node_of.values() if re.search(rf"\b{node}\b", summary)}
    replaced = [node for pool in pools_of(done.run) for node in pool.replaced]
    apply(site, {name: spec for name, spec in specs.items() if spec != TEAM.get(name)})
    real = drifted(site)
    print(f"{edit.name:26} named {len(named)}, drifted {len(real)}, exit status {done.status}")
    if not named == real == {each.node for each in replaced}:
        yield f"{edit.name}: the summary names {sorted(named)}, and {sorted(real)} drifted"
    if edit.replaces is not None and real != {node_of[each] for each in edit.replaces.split()}:
        yield f"{edit.name}: the table has {edit.replaces!r}, and {sorted(real)} drifted"
    if any(edit.cause not in " ".join(each.causes) for each in replaced):
        yield f"{edit.name}: the cause is not {edit.cause}: {replaced}"
    if any(each.doubtful for each in pools_of(done.run)):
        yield f"{edit.name}: the preview is unsure"
    apply(site, {name: spec for name, spec in TEAM.items() if spec != specs[name]})
    assert not drifted(site), edit.name


@pytest.mark.long
@pytest.mark.parametrize("karpenter", [REAL, "stand-in"])
@pytest.mark.parametrize("half", [0, 1])
def test_the_nodes_that_drift_are_exactly_those_named(karpenter, half, tmp_path):
    with site_with(karpenter, tmp_path, upstream_crds()) as site:
        apply(site, TEAM)
        for name, place in WORKLOADS.items():
            site.client.create(workload(name, *place))
        pods = site.until(
            kinds.POD,
            lambda found: sum(bool(pod.node) for pod in found) == len(WORKLOADS),
            "shop",
            labels="case",
        )
        site.until(kinds.NODE_CLAIM, lambda claims: all(each.ready for each in claims))
        node_of = {pod.labels["case"]: pod.node for pod in pods}
        claims = Informer(site.client, kinds.NODE_CLAIM)
        copies = Informer(site.client, kinds.NODE_POOL, labels=RUN)
        found = [miss for edit in EDITS[half::2] for miss in misses(site, edit, tmp_path, node_of)]
        for informer in (claims, copies):
            informer.refresh()
            informer.stop()
    assert found == []
    assert len(claims.ever()) == len(WORKLOADS)
    assert copies.ever()
    assert not any(each.ready for each, _ in copies.history())


@pytest.mark.long
@pytest.mark.heavy
def test_what_only_the_real_karpenter_finds_wrong_is_red(tmp_path):
    """It leaves a class Unknown if the user data does not parse, and validates a pool late."""
    twice = {f"web.{SPEC}.taints": [taint("a")], f"web.{SPEC}.startupTaints": [taint("a")]}
    change = tmp_path / "change.yaml"
    change.write_text(yaml.safe_dump_all(manifests(Edit("", BOTTLEROCKET | twice).specs())))
    with site_with("real", tmp_path) as site:
        apply(site, TEAM)
        done = site.command("preview", change, "-Dtimeouts.reaction=30s").ends(1)
    (failed,) = (each for each in done.run.scenarios if each.red)
    assert failed.objects == ["EC2NodeClass shop", "NodePool web"]
    assert "ValidationSucceeded=Unknown" in failed.message
    assert "duplicate taint" in failed.message
