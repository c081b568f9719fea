"""EKS with Karpenter, given nothing but its context."""

import json
import tomllib

import pytest
from sites import GPU_SMOKE, kubevet, named, new_site, own_suite, upstream_crds

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.lab import catalog
from kubevet.settings import read_settings

LEAKS = ["A pod that asks for no GPU sees none", "A container that asks for no GPU sees none"]
PROCESSES = "A pod cannot start processes without end"
ADDRESSES = "Every machine has an address for each pod that it admits"
FULL_POOL = 'As many pods as it admits run on a new machine of the team\'s own pool "general"'
PLATFORM = "eks-karpenter"
# The lab's machines come within seconds, so a wait that lasts this long has failed.
SOON = "-Dtimeouts.max=20s"
QUICK = "-Dhold.quiet=2s"


@pytest.fixture(scope="module")
def site():
    with new_site(platform=PLATFORM) as site:
        yield site


def run(site, *words, **options):
    return kubevet(
        "run", "--context=kubevet-lab", *words, KUBECONFIG=site.lab.kubeconfig, **options
    )


@pytest.fixture
def add(site):
    """Objects of the team's, for one test."""
    made = []

    def create(kind, name, spec):
        head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
        made.append(site.client.create(head | {"spec": spec}))
        site.until(kind, lambda found: all("Ready" in each.conditions for each in found))

    yield create
    for each in reversed(made):
        site.client.delete(each)
        site.until(each.kind, lambda found: not found, fields=f"metadata.name={each.name}")
        site.until(kinds.NODE_CLAIM, lambda c: not c, labels=f"karpenter.sh/nodepool={each.name}")


def gpu_pool_like(site, *requirements, **outer):
    spec = site.client.find(kinds.NODE_POOL, "gpu").spec
    spec["template"]["spec"]["requirements"] = [*requirements]
    return spec | outer


def family(*names):
    return {"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": [*names]}


@pytest.mark.long
def test_the_teams_gpu_pool_is_judged_and_no_other_accelerator_is_launched(site):
    claims = Informer(site.client, kinds.NODE_CLAIM)
    done = run(site, "--jobs=10", "--tags=@gpu", QUICK).ends(1)
    claims.stop()
    failed = [each for each in done.run.scenarios if each.status == "failed"]
    assert [each.name for each in failed] == LEAKS
    assert all("Amazon Linux" in each.diagnosis.platform_default for each in failed)
    passed = {each.name: each for each in done.run.scenarios if each.status == "passed"}
    assert passed.keys() >= {
        "A workload gets its NVIDIA GPU",
        'A workload gets its NVIDIA GPU on the team\'s own GPU pool "gpu"',
        'An idle GPU machine is given back by the team\'s own GPU pool "gpu"',
        "A pod that needs no GPU is kept off GPU machines",
        "Every GPU machine is healthy",
    }
    assert "Its pool is modelled on NodePool gpu." in passed["A workload gets its NVIDIA GPU"].notes
    assert {each.instance_type for each in claims.ever()} <= {"g5.xlarge", "g6.xlarge", ""}
    assert "kubevet's own" not in done.output


@pytest.mark.long
def test_everything_that_can_run_passes_with_real_crds_and_the_shipped_roles(tmp_path):
    with new_site(platform=PLATFORM, crds=upstream_crds(), restricted=True) as site:
        account = site.account_with_both_roles(tmp_path / "config")
        done = kubevet("run", "--context=kubevet-lab", "--jobs=10", KUBECONFIG=account)
        done.wait(1200).ends(1)  # with no settings, a machine takes five minutes to expire
        failed = [each for each in done.run.scenarios if each.status == "failed"]
        assert sorted(each.name for each in failed) == sorted(
            [*LEAKS, PROCESSES, ADDRESSES, FULL_POOL]
        )
        assert [each.message for each in failed if not each.diagnosis.platform_default] == []
        assert sum(each.status == "passed" for each in done.run.scenarios) >= 45
        assert site.left_by(done.run.id) == []


BREAKAGES = {
    "plugin-deleted": "the cluster has no DaemonSet with a device plugin for nvidia.com/gpu",
    "plugin-selects-nothing": "selects node labels that the node lacks: feature.node.",
    "startup-taint-stays": "still has the start-up taint efs.csi.aws.com/agent-not-ready:NoExecute",
    "cuda-fails": "the calculation on the GPU failed",
}


@pytest.mark.long
@pytest.mark.parametrize(("fault", "cause"), BREAKAGES.items())
def test_the_gpu_smoke_is_red_with_the_cause(fault, cause):
    with new_site(platform=PLATFORM, faults=[fault]) as site:
        assert cause in run(site, GPU_SMOKE, SOON).ends(1).only.message


def test_each_gpu_node_that_offers_none_is_named(site):
    metadata = {"labels": {"karpenter.sh/nodepool": "gpu"}}
    head = {
        "apiVersion": "v1",
        "kind": "Node",
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }
    nodes = [
        site.client.create(head | {"metadata": metadata | {"name": f"bad-{n}"}}) for n in range(7)
    ]
    try:
        done = run(site, named("Every GPU machine"), "-Dtimeouts.device_plugin=1s").ends(1)
    finally:
        for node in nodes:
            site.client.delete(node)
    assert all(f"node {node.name} offers no GPU" in done.only.message for node in nodes)
    assert done.only.diagnosis.broken.name == "gpu-nodes-healthy"


@pytest.mark.long
def test_each_pool_gets_a_result_and_what_outlives_the_run_is_named(site, add):
    slow = {"disruption": {"consolidateAfter": "1h"}}
    add(kinds.NODE_POOL, "slow", gpu_pool_like(site, family("g4dn"), **slow))
    add(
        kinds.NODE_POOL,
        "unseen",
        gpu_pool_like(
            site,
            family("g4dn"),
            {"key": "karpenter.k8s.aws/instance-memory", "operator": "Gt", "values": ["100000"]},
        ),
    )
    chips = gpu_pool_like(site, family("inf2"), limits={})
    chips["template"]["metadata"], chips["template"]["spec"]["taints"] = {}, []
    add(kinds.NODE_POOL, "chips", chips)
    done = run(site, "--jobs=4", named('A workload gets .* pool "'), SOON).ends(1)
    by_pool = {each.name.partition(" on the team's own ")[2]: each for each in done.run.scenarios}
    assert by_pool['GPU pool "slow"'].status == "passed"
    assert "no suitable instance of at most 16 vCPUs" in by_pool['GPU pool "unseen"'].message
    assert (
        "no DaemonSet with a device plugin for aws.amazon.com/neuron"
        in by_pool['pool "chips"'].message
    )
    assert "neuron" in by_pool['pool "chips"'].tags
    (kept,) = site.client.each(kinds.NODE_CLAIM, labels="karpenter.sh/nodepool=slow")
    assert f"still there: nodeclaim/{kept.name} (g4dn.xlarge), of NodePool slow" in done.output
    assert "until you run `kubectl delete nodeclaim/chips-" in done.output


@pytest.mark.long
def test_a_pool_that_admits_no_instance_type_ends_at_once_and_passes_nothing(site, add):
    skipped = run(site, "--tags=@each.gpu-family", "-Dgpu.families=g6f").ends(3).only
    assert "NoCompatibleInstanceTypes" in skipped.message
    add(kinds.NODE_POOL, "void", gpu_pool_like(site, family("g7e")))
    scenarios = named("A workload (asks for more GPUs|gets its NVIDIA GPU on the team's own GPU p)")
    for each in run(site, "--jobs=2", scenarios, "-Dgpu.pool=void").ends(1).run.scenarios:
        assert each.diagnosis.broken.text == "NodePool void admits no instance type"
        assert "waiting cannot help" in each.message


@pytest.mark.long
def test_a_gpu_pool_whose_instances_have_no_gpu_is_red(site, add):
    add(kinds.NODE_POOL, "plain", gpu_pool_like(site, family("m5")))
    assert (
        run(site, GPU_SMOKE, "-Dgpu.pool=plain").ends(1).only.diagnosis.broken.name == "pool-admits"
    )


@pytest.mark.long
def test_a_named_class_with_a_pinned_plain_image_does_not_break_accelerators(site, add):
    kind = site.client.kind_of({"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass"})
    pinned = {"amiSelectorTerms": [{"id": catalog.STANDARD_IMAGE}], "amiFamily": "AL2023"}
    add(kind, "pinned", site.client.find(kind, "general").spec | pinned)
    scenarios = named("A workload gets (its NVIDIA GPU$|a Neuron device of generation 2)")
    words = ["--jobs=2", scenarios, "-Dmachines.node_class=pinned", "--tags=@neuron or @nvidia"]
    assert "kubevet installed its own plugin" in run(site, *words).passes().output


@pytest.mark.long
def test_a_blocking_budget_is_inconclusive(site, add):
    spec = site.client.find(kinds.NODE_POOL, "general").spec
    spec["template"]["spec"]["taints"] = [{"key": "nightly", "effect": "NoSchedule"}]
    spec["disruption"]["budgets"] = [{"nodes": "0", "schedule": "0 0 * * *", "duration": "24h"}]
    add(kinds.NODE_POOL, "nightly", spec)
    words = [
        named("The team's own pool gives"),
        "-Dcleanup.pool=nightly",
        "-Dtimeouts.scale_down=2s",
    ]
    assert "a budget of NodePool nightly keeps its nodes" in run(site, *words).ends(3).only.message


@pytest.mark.long
def test_a_pool_of_ours_launches_no_more_machines_than_its_scenario_was_given(site, tmp_path):
    feature = """Feature: F
      @machines.2 @requires.karpenter
      Scenario: S
        Given machines for ordinary workloads
        And a workload is running on a machine to itself
        When the template "workload" is applied
          | name     | value |
          | name     | more  |
          | replicas | 1     |
        And the template "workload" is applied
          | name     | value        |
          | name     | greedy       |
          | replicas | 9            |
          | requests | {"cpu": "1"} |
        Then the Deployment "workload" keeps "spec.replicas" equal to "1" for 3s
        And the pool launches no more than 2 machines
    """
    run(site, QUICK, cwd=own_suite(tmp_path, feature)).passes()


def test_doctor_opens_with_what_it_found_and_can_pin_it(site, tmp_path):
    def doctor(*words):
        return kubevet("doctor", *words, KUBECONFIG=site.lab.kubeconfig, cwd=tmp_path)

    assert "Name the cluster" in doctor().ends(2).output
    words = ["--context=kubevet-lab", "-Dgpu.selector=pool=gpus", "--write=kubevet.toml"]
    text = doctor(*words, "-Dpushgateway=http://bob:s3cr3t@127.0.0.1:9").ends(0).output
    assert "s3cr3t" not in (tmp_path / "kubevet.toml").read_text()
    assert text.splitlines()[2:4] == ["Found", "  Platform: EKS, with Karpenter"]
    assert "gpu.selector matches no node: pool=gpus" in text
    written = (tmp_path / "kubevet.toml").read_text()
    assert {"gpu", "gpu-pool", "karpenter", "pod-eni"} <= {*tomllib.loads(written)["expect"]}
    assert tomllib.loads(written)["fail_on"] == ["regression"]
    elsewhere = {"settings": str(tmp_path / "kubevet.toml"), "context": "production"}
    assert read_settings(elsewhere).keys() == {"context", "expect", "fail_on"}
    assert "is left as it is" in doctor("--write=kubevet.toml").ends(2).output
    assert (tmp_path / "kubevet.toml").read_text() == written

    answer = json.loads(doctor("--json").ends(0).output)
    assert [(p["name"], p["node_class"], p["accelerators"]) for p in answer["found"]["pools"]] == [
        ("general", "EC2NodeClass general", []),
        ("gpu", "EC2NodeClass gpu", ["nvidia"]),
    ]
    assert answer["found"]["devices"] == {"nvidia": "DaemonSet kube-system/nvidia-device-plugin"}
    assert {each["will"] for each in answer["scenarios"]} == {"run", "skip"}


def test_the_lab_lists_its_platforms_and_names_a_wrong_one():
    lines = kubevet("lab", "platforms").ends(0).output.splitlines()
    assert [line.split()[0] for line in lines] == [
        *("mixed", PLATFORM, "eks-auto", "eks-node-groups"),
        *("aks", "aks-nap", "gke", "openshift", "k3s"),
        *("time-sliced", "mig", "claims"),
    ]
    wrong = kubevet("lab", "up", "--kubeconfig=k", "--platform=eks-carpenter").ends(2)
    assert f"Did you mean '{PLATFORM}'?" in wrong.output
