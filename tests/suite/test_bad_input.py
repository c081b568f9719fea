import os
import socket
import subprocess
import sys

import pytest
from conftest import bare_control_plane
from proxy import write_kubeconfig
from sites import BEHAVE, ROOT, Command, kubevet, own_suite, upstream_crds

from kubevet.lab.definitions import definitions, established


@pytest.fixture
def kubeconfig(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cluster = {"server": f"https://127.0.0.1:{closed.getsockname()[1]}"}
        plugin = {"exec": {"command": "sh", "args": ["-c", "echo log in first >&2; exit 3"]}}
        down = write_kubeconfig(tmp_path / "down", cluster, {"token": "t"}, "down")
        yield f"{down}:{write_kubeconfig(tmp_path / 'sso', cluster, plugin, 'sso')}"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-Dcontext=dwon", "Did you mean 'down'?"),
        ("-Dcontext=", "it is empty"),
        ("-Dcontext=down", "Cannot reach https://127.0.0.1"),
        ("-Dcontext=sso", "log in first"),
        ("-Dcontxt=down", "Did you mean 'context'?"),
        ("-Dsettings=missing.toml", "Cannot read the settings file"),
        ("-Dtimeouts.max=soon", "not a duration"),
        ("-Dexpect=karpentr", "Did you mean 'karpenter'?"),
        ("-Dfault=never-evict", "Did you mean 'never-evicts'?"),
        ("-Dfault=never-evicts -Dcontext=down", "embedded lab"),
        ("-Dlab.platform=k3s -Dcontext=down", "would judge the cluster down"),
        ("-Dbaseline=nowhere", "nowhere"),
    ],
)
def test_a_run_that_cannot_start_says_why_once_and_is_red(kubeconfig, words, message):
    done = kubevet("run", *words.split(), KUBECONFIG=kubeconfig).ends(2)
    assert done.output.count(message) == 1
    assert "<error" in (done.reports / "junit.xml").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run nowhere.feature", "nowhere.feature"),
        ("run --tags=(", "("),
        ("run --jobs=0", "from 1 up"),
        ("run --jobs=100000", "from 1 up to 1000"),
        ("run -Dreports=/dev/null/x", "reports folder"),
        ("lab up --kubeconfig=x --without=kubelets", "Did you mean 'kubelet'?"),
        ("lab up --kubeconfig=x --crds=.", "no CustomResourceDefinition"),
        ("lab up --kubeconfig=no/x", "no folder"),
        ("sweep --context=", "empty"),
        ("prove --fault=nope", "no fault 'nope'"),
    ],
)
def test_bad_usage(words, message):
    assert message in kubevet(*words.split()).ends(2).output


@pytest.mark.parametrize("words", ["lab faults", "path deploy"])
def test_a_reader_that_has_gone_causes_no_traceback(words):
    read, write = os.pipe()
    os.close(read)
    command = [sys.executable, "-m", "kubevet", *words.split()]
    done = subprocess.run(command, stdout=write, stderr=subprocess.PIPE, check=False)
    os.close(write)
    assert (done.returncode, done.stderr) == (141, b"")


def test_plain_behave_is_as_clear_about_a_broken_settings_file(tmp_path):
    (tmp_path / "kubevet.toml").write_text("context = staging")
    done = Command(*BEHAVE, ROOT / "features", cwd=tmp_path).ends(2)
    assert "not valid TOML" in done.output


def test_a_run_that_selects_nothing_is_not_green(runner):
    assert Command(*runner, "--tags=@nothing", ROOT / "features").ends(3).run.target.version == ""


def test_lab_up_never_overwrites_a_real_kubeconfig(tmp_path):
    (config := tmp_path / "config").write_text("clusters: []")
    assert "not written by a lab" in kubevet("lab", "up", "--kubeconfig", config).ends(2).output
    assert config.read_text() == "clusters: []"


@pytest.mark.long
def test_lab_up_keeps_a_kubeconfig_that_was_added_to(tmp_path):
    lab = kubevet("lab", "up", "--platform=k3s", "--kubeconfig", config := tmp_path / "config")
    try:
        lab.says("is up")
        config.write_text(text := config.read_text() + "preferences: {colors: true}\n")
    finally:
        lab.process.terminate()
    assert "so it is kept" in lab.ends(0).output
    kubevet("lab", "up", "--kubeconfig", config).ends(2)
    assert [each.read_text() for each in tmp_path.iterdir()] == [text]


def test_a_wrong_template_variable_is_named(site, tmp_path, runner):
    feature = """Feature: F
      Scenario: Missing
        When the template "web" is applied
      Scenario: Misspelt
        When the template "web" is applied
          | name    | value |
          | replica | 2     |
      Scenario: No such template
        When the template "wbe" is applied
      Scenario: No such step
        When pigs fly
    """
    done = site.run("--jobs=4", cwd=own_suite(tmp_path, feature), runner=runner).ends(1)
    missing, misspelt, unknown, undefined = done.run.scenarios
    assert {each.status for each in done.run.scenarios} == {"error"}
    assert "web.yaml.j2, line 7): 'replicas' is undefined" in missing.message
    assert "Did you mean 'replicas'?" in misspelt.message
    assert "Did you mean 'web'?" in unknown.message
    assert "No step matches: When pigs fly" in undefined.message


@pytest.mark.long
def test_no_smoke_scenario_passes_without_nodes():
    def smoke():
        done = kubevet("run", "--tags=@smoke", "-Dcontext=kubevet-lab", KUBECONFIG=plane.kubeconfig)
        assert [each.status for each in done.ends(3).run.scenarios] == ["skipped"] * 4
        assert done.run.target.simulated == []
        return " ".join(each.message for each in done.run.scenarios)

    with bare_control_plane() as plane:
        reasons = smoke()
        assert all(
            words in reasons for words in ("no Karpenter", "no node with", "no SecurityGroupPolicy")
        )
        expecting = ["--tags=@smoke and @gpu", "-Dcontext=kubevet-lab", "-Dexpect=karpenter"]
        done = kubevet("run", *expecting, KUBECONFIG=plane.kubeconfig).ends(1)
        assert "The settings expect karpenter, but" in done.only.message
        for each in definitions([], upstream_crds()):
            plane.client.create(each)
            plane.wait(lambda: established(plane.client, each["metadata"]["name"]), "kinds")  # noqa: B023
        reasons = smoke()
        assert all(
            words in reasons for words in ("no node class", "no node with", "no Amazon VPC CNI")
        )


@pytest.mark.long
def test_a_step_without_its_setting_skips_even_with_no_tag(tmp_path):
    feature = """Feature: F
      Scenario: S
        Given NVIDIA GPU machines
        When a job runs the team's own image on a GPU
    """
    done = kubevet("run", "-Dlab.platform=k3s", cwd=own_suite(tmp_path, feature)).ends(3)
    assert "it needs the setting gpu.image" in done.only.message
