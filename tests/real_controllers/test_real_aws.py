"""The unchanged suite, on Karpenter for AWS, the VPC resource controller and real kubelets."""

import re

import pytest
from controllers import met_karpenter, program
from fidelity import record
from sites import GPU_SMOKE, needing, not_passed, skipped_for_lack_of_programs, upstream_crds
from with_aws import run_with_aws

pytestmark = [pytest.mark.heavy, pytest.mark.long]
KARPENTER, VPC = "KUBEVET_KARPENTER_AWS", "KUBEVET_VPC_CONTROLLER"
GROUPS_SMOKE = "--tags=@smoke and @security-groups"


def real_in(scenario):
    met = {"machines": met_karpenter(scenario), "interfaces": "pod-eni" in scenario.capabilities}
    return [role for role in met if met[role]]


def run(folder, name, about, *words, refusal="", must_fail=False):
    programs = (
        program(KARPENTER, "the controller of Karpenter's AWS provider"),
        program(VPC, "the VPC resource controller"),
    )
    done = run_with_aws(*programs, upstream_crds(), refusal, folder, *words)
    parts = {
        "machines": record.part("Karpenter for AWS", KARPENTER),
        "interfaces": record.part("VPC resource controller", VPC),
    }
    record.keep(name, done.run, about, parts, real_in, must_fail)
    return done


def test_the_whole_suite_passes(tmp_path):
    done = run(tmp_path, "aws", "The whole suite, all real at once", "--jobs=12").ends(0)
    assert not done.run.unselected
    assert not_passed(done.run) == skipped_for_lack_of_programs(done.run)


@pytest.mark.parametrize("image", ["al2023@v20261201", "bottlerocket@latest"])
def test_an_upgrade_is_rehearsed_onto_another_image(tmp_path, image):
    name, about = f"aws-upgrade-{image.partition('@')[0]}", f"A rehearsal onto `{image}`"
    selection = needing("rollout", "gpu-rollout")
    done = run(tmp_path, name, about, *selection, f"-Dupgrade.image={image}", "--jobs=8").passes()
    for scenario in done.run.scenarios:
        (change,) = (each for each in scenario.old_and_new if each.name == "Image")
        assert change.old != change.new != ""


def test_a_change_is_previewed_and_rehearsed(tmp_path):
    """The lab's own change gives a pool a further taint."""
    words = "--tags=@preview or (@rehearsal and not @gpu)", "-Dpreview.rehearse=true", "-j3"
    done = run(tmp_path, "aws-preview", "A preview, with its rehearsal", *words).passes()
    assert [each.name for each in done.run.scenarios if each.on_candidate] == [
        'A service stays up while a machine of "batch" is replaced'
    ]


def test_new_nodes_fit_their_work(tmp_path):
    """These scenarios need no VPC controller."""
    names = "As many pods|node class|launched in|spot machine is l|burst|falls back|oversized"
    names += "|loses no request|disk is evicted|for disk|evicts gently|failed GPU|never joins"
    karpenter = program(KARPENTER, "the controller of Karpenter's AWS provider")
    done = run_with_aws(karpenter, None, upstream_crds(), "", tmp_path, f"--name={names}", "-j6")
    parts = {"machines": record.part("Karpenter for AWS", KARPENTER)}
    record.keep("aws-new-nodes", done.run, "Full nodes and real requests", parts, real_in)
    done.passes()


def test_nodes_are_what_the_cluster_declares(tmp_path):
    names = "fails to start|scheduled freeze|cannot be forged|spare capacity|team's tags|labels say"
    names += "|cloud has stopped|pods' network|full of volumes|plugin restarts"
    run(tmp_path, "aws-declared", "Limits, freezes and records", f"--name={names}", "-j5").passes()


LAUNCH_FAILURES = {
    "quota": ("The account has no quota left", "VcpuLimitExceeded|CountExceeded", True),
    "no-capacity": ("The zone has no capacity", "InsufficientInstanceCapacity", True),
    "full-subnet": ("The subnet has no address for a machine", "the subnet is full", False),
}


@pytest.mark.parametrize("refusal", LAUNCH_FAILURES)
def test_a_refused_launch_is_explained(tmp_path, refusal):
    about, words, clouds_fault = LAUNCH_FAILURES[refusal]
    options = GPU_SMOKE, "-Dexpect=gpu", "-Dtimeouts.max=1m"
    done = run(tmp_path, f"aws-{refusal}", about, *options, refusal=refusal, must_fail=True)
    failed = done.ends(1).only
    assert failed.diagnosis.broken.name == "instance-launched"
    assert failed.diagnosis.cloud_refused == clouds_fault
    assert re.search(words, failed.message)


INTERFACE_FAILURES = {
    "refused-trunk": ("EC2 refuses a trunk", "resource-offered", "for lack of rights"),
    "full-pod-subnet": (
        "The subnet has no address for a pod",
        "interface-attached",
        "the subnet is full",
    ),
    "unknown-group": (
        "A policy names a group that does not exist",
        "interface-attached",
        "a security group does not exist",
    ),
}


@pytest.mark.parametrize("case", INTERFACE_FAILURES)
def test_a_refused_interface_is_explained(tmp_path, case):
    about, link, words = INTERFACE_FAILURES[case]
    options, refusal = [GROUPS_SMOKE, "-Dtimeouts.max=1m"], case
    if case == "unknown-group":
        options, refusal = [*options, "-Dsecurity_groups.ids=sg-0123456789abcdef0"], ""
    done = run(tmp_path, f"aws-{case}", about, *options, refusal=refusal, must_fail=True)
    broken = done.ends(1).only.diagnosis.broken
    assert broken.name == link
    assert words in broken.text
