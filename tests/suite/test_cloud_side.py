"""What a run and `doctor` say of the cloud's side."""

import pytest
from sites import CLOUD, GPU_SMOKE, RUNNERS, Command, kubevet, named, new_site

from kubevet.cluster import kinds
from kubevet.lab.components import ABOUT
from kubevet.lab.standins import ec2
from kubevet.lab.standins.inventory import Inventory
from kubevet.report.verdict import CLOUD_CAVEAT

pytestmark = pytest.mark.long
DISK = named("A deleted volume's disk")


def test_without_the_setting_they_skip_and_boto3_is_not_imported(site, tmp_path):
    for name in ("boto3", "botocore"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    words = "-Dcontext=kubevet-lab", "--tags=@cloud or (@smoke and @autoscaler-cleanup)"
    places = {"KUBECONFIG": site.lab.kubeconfig, "PYTHONPATH": tmp_path}
    done = Command(*RUNNERS["kubevet"], *words, "-Dhold.quiet=2s", **places).ends(0)
    skips = [each.message for each in done.run.scenarios if "cloud" in each.tags]
    assert len(skips) == 9
    assert all("set cloud.provider=aws" in each for each in skips)
    assert done.run.cloud is None
    assert CLOUD_CAVEAT in done.output


def test_a_clean_cloud_ends_the_caveat(site):
    done = site.run(DISK, CLOUD).passes()
    assert "nothing that this run caused still exists in the lab's EC2" in done.output
    assert CLOUD_CAVEAT not in done.output


def test_a_leak_fails_a_run_whose_scenarios_all_passed():
    settings = "-Dfault=root-disk-kept", CLOUD, "-Dtimeouts.cloud=5s"
    done = kubevet("run", GPU_SMOKE, *settings).ends(1)
    (left,) = done.run.left_in_cloud
    assert (done.only.status, left.startswith("disk vol-")) == ("passed", True)
    assert left in done.output


def test_orphans_are_listed_by_id_and_stay():
    with new_site(faults=["orphans-in-cloud"]) as site:
        message = (
            site.run(named("The cluster has no orphans"), CLOUD, "-Dtimeouts.cloud=1s")
            .ends(1)
            .only.message
        )
        every = [r for sort in ("i", "eni", "vol") for r in Inventory(site.lab.folder).all(sort)]
        listed = [each for each in every if each.id in message]
        assert [(r.id.partition("-")[0], r.deleted) for r in listed] == [
            ("i", None),
            ("eni", None),
            ("vol", None),
        ]


@pytest.fixture
def other_account(site, tmp_path):
    about, server = site.client.find(kinds.CONFIG_MAP, *ABOUT), ec2.Ec2(Inventory(tmp_path))
    site.client.patch(about, {"data": {"cloud": f"{server.server_port} {server.key}"}})
    yield
    site.client.patch(about, {"data": about.raw["data"]})
    server.shutdown()
    server.server_close()


@pytest.mark.usefixtures("other_account")
def test_the_wrong_account_never_reads_as_gone(site):
    done = site.run(DISK, CLOUD, "-Dtimeouts.reaction=5s").ends(3)
    assert "inconclusive" in done.only.message
    assert "the cluster's account" in done.run.cloud.unknown
    assert CLOUD_CAVEAT in done.output
    assert "the cluster's account" in site.command("doctor", CLOUD).ends(1).output


@pytest.mark.usefixtures("other_account")
def test_a_missing_right_is_named_before_anything_is_made(site, monkeypatch):
    denial = ec2.Refusal(403, "UnauthorizedOperation", "No")
    monkeypatch.setattr(ec2, "refusal", lambda call: denial if "Volumes" in call else None)
    assert "ec2:DescribeVolumes" in site.command("doctor", CLOUD).ends(1).output
    failed = site.run(DISK, CLOUD).ends(3).only
    assert "ec2:DescribeVolumes" in failed.message
    assert not failed.machines
