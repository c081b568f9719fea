import re
import shlex

import pytest
from sample_runs import run_of, scenario

from kubevet.cluster import kinds
from kubevet.platforms.add_ons import add_ons
from kubevet.report.changes import compare
from kubevet.report.files import write_reports
from kubevet.report.origin import rerun_command
from kubevet.report.record import AddOn, Origin, Step
from kubevet.report.terminal import closing_words
from kubevet.run.failures import what_failed
from kubevet.run.provenance import _public, _public_words, add_settings
from kubevet.settings import validate


def workload(name, *images):
    template = {"spec": {"containers": [{"image": image} for image in images]}}
    return kinds.DEPLOYMENT({"metadata": {"name": name}, "spec": {"template": template}})


@pytest.mark.parametrize(
    ("name", "images", "found"),
    [
        ("karpenter", "ecr/karpenter/controller:1.8.1@sha256:ab", ("Autoscaler", "1.8.1")),
        ("ca", "host:5000/autoscaling/cluster-autoscaler:v1.34.0", ("Autoscaler", "v1.34.0")),
        ("aws-node", "aws-network-policy-agent:v1 amazon-k8s-cni:v1.20", ("CNI", "v1.20")),
        ("ovnkube-node", "quay/art-dev@sha256:" + "ab" * 32, ("CNI", "sha256:abababababab")),
        ("plugin", "nvcr.io/nvidia/k8s-device-plugin", ("Device plugin", "latest")),
        ("gpu-operator", "nvcr.io/nvidia/gpu-operator:v25.3", ("Operator", "v25.3")),
        ("disks", "csi-attacher:v4 azuredisk-csi:v1.33", ("Storage driver", "v1.33")),
        ("secrets-store-csi-driver", "csi-secrets-store/driver:v1", None),
        ("aws-node-termination-handler", "aws-node-termination-handler:v1", None),
        ("storefront", "shop/storefront:1", None),
    ],
)
def test_an_add_on_and_its_version(name, images, found):
    got = [(role, version) for role, _, version in add_ons([workload(name, *images.split())])]
    assert got == ([found] if found else [])


def on(plugin, settings, **versions):
    found = [AddOn(role="CNI", name=name, version=version) for name, version in versions.items()]
    judged = scenario(device_plugins=[plugin])
    return run_of(judged, add_ons=found, origin=Origin(settings=settings))


def test_a_comparison_lists_add_ons_the_plugin_judged_and_settings():
    before = on("the cluster's", {"allow": "", "reports": "a"}, same="1", old="1", moved="1")
    now = on("ours", {"allow": "cni", "reports": "b"}, same="1", moved="2")
    assert compare(now, before).lines == {
        "What it ran on": [
            "Device plugin judged: the cluster's -> ours",
            "CNI moved: 1 -> 2",
            "CNI old: 1 -> absent",
            "Setting allow: none -> cni",
        ]
    }


def test_what_an_older_record_does_not_hold_is_no_change():
    assert compare(on("ours", {"allow": "cni"}, new="1"), run_of(scenario())).lines == {}


def test_every_report_says_how_to_rerun_only_what_failed(tmp_path):
    write_reports(run := run_of(scenario(status="failed"), scenario("B", line=20)), tmp_path)
    command = "kubevet run --context staging features/gpu/on_demand.feature:7"
    assert rerun_command(run) == command
    names = ("junit.xml", "cucumber.json", "summary.md", "report.html")
    for text in [closing_words(run, tmp_path), *((tmp_path / n).read_text() for n in names)]:
        assert command in text
    assert rerun_command(run_of(scenario())) == ""


@pytest.mark.parametrize(
    ("files", "start"),
    [
        (["-"], "cat THE_SAME_INPUT | kubevet run "),
        (["pools", "-"], "cat THE_SAME_INPUT | kubevet run "),
        (["gpu-pool.yaml"], "kubevet run "),
    ],
)
def test_the_rerun_of_a_piped_preview_asks_for_the_same_input(files, start):
    run = run_of(scenario(status="failed"))
    add_settings(run.origin, validate({"preview": {"files": files}}))
    assert rerun_command(run).startswith(start)


def test_rows_that_share_a_line_are_rerun_by_name():
    rows = [("Al's (v1.2)", "failed"), ("Al's (v1.2) too", "passed"), ("B", "failed")]
    run = run_of(*(scenario(*row, tags=["each.gpu-pool"]) for row in rows))
    *_, name, file = shlex.split(rerun_command(run))
    pattern = re.compile(name.removeprefix("--name="))
    assert [bool(pattern.search(f"{row} -- @1.1 Pools")) for row, _ in rows] == [True, False, True]
    assert file == "features/gpu/on_demand.feature"


@pytest.mark.parametrize(
    ("steps", "sentence"),
    [
        ("given GPU machines", 'The scenario did not get past "Given GPU machines" (in 5m).'),
        ("then it runs", "This promise was not kept (in 5m): it runs."),
        (
            "when it grows|then it runs|when each is read|when time passes|then a|then none is old",
            "This promise was not kept (in 5m): when each is read and time passes, none is old.",
        ),
    ],
)
def test_a_failure_reads_as_a_sentence(steps, sentence):
    parts = (each.split(" ", 1) for each in steps.split("|"))
    taken = [Step(keyword="*", type=kind, text=text, line=1) for kind, text in parts]
    assert what_failed(taken, "in 5m") == sentence


@pytest.mark.parametrize("word", ["authorization=Zm9vOmJhcg==", "--define=token=Zm9v=="])
def test_a_credential_in_the_command_may_have_an_equals_sign(word):
    assert "Zm9v" not in _public(word)


@pytest.mark.parametrize("option", ["-D", "-D ", "--define ", "--define="])
def test_only_the_values_of_kubevets_own_settings_are_shown(option):
    words = f"{option}pin=1234 {option}max_nodes=3".split()
    assert " ".join(_public_words(words)) == f"{option}pin=(left out) {option}max_nodes=3"
