import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from housekeeping_site import Site, mounts
from hypothesis import given, settings
from hypothesis import strategies as st
from sites import SHARES_A_PLANE

from kubevet.cli import main
from kubevet.cluster import kinds
from kubevet.cluster.client import kubeconfig_entry
from kubevet.cluster.errors import ApiError
from kubevet.cluster.kinds import (
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    EVENT,
    JOB,
    POD,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
    VOLUME_CLAIM,
)
from kubevet.housekeeping import janitor as janitor_module
from kubevet.housekeeping.claims import DETACHED, mark
from kubevet.housekeeping.janitor import Janitor
from kubevet.housekeeping.workloads import WantedClaims

pytestmark = SHARES_A_PLANE

MANIFEST = Path(__file__).parents[2] / "deploy" / "janitor.yaml"
SIZE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
TEMPLATES = [{"metadata": {"name": "queue"}, "spec": SIZE}]


@pytest.fixture
def site(plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    with Site(plane) as site:
        yield site


def janitor(site, delay=0, *, act=True, destroy_volumes=False):
    return Janitor(
        site.client, site.name, "queue-", delay, act=act, destroy_volumes=destroy_volumes
    )


def tidy(site, delay=0, *, after=0, **options):
    """One pass by a janitor that has only just started, so many seconds from now."""
    actions = janitor(site, delay, **options).tidy(datetime.now(UTC) + timedelta(seconds=after))
    assert not any(action.error for action in actions)
    return {action.name.partition("/")[2]: action.verb for action in actions}


def command(site, *more):
    where = ["--context=kubevet-lab", f"--namespace={site.name}"]
    return ["janitor", *where, "--claim-prefix=queue-", *more]


def test_a_stuck_pod_is_remade_at_once_and_then_not_for_a_while(site):
    first = site.stuck_pod()
    assert tidy(site) == {"web-0": "delete"}
    second = site.refused("web-0", "not found", other_than=first)
    assert tidy(site) == tidy(site, after=280) == {"web-0": "keep"}
    assert site.find(POD, "web-0").uid == second.uid
    assert tidy(site, after=301) == {"web-0": "delete"}
    site.refused("web-0", "not found", other_than=second)


def test_a_pod_that_changed_before_its_deletion_goes_in_the_next_pass(site):
    site.stuck_pod("a")
    late = site.stuck_pod("b")
    actions = janitor(site).actions()
    assert next(actions).name.endswith("/a-0")
    site.client.patch(late, {"metadata": {"labels": {"changed": "yes"}}})
    assert list(actions) == []
    assert site.find(POD, "b-0").uid == late.uid
    assert tidy(site)["b-0"] == "delete"


def test_other_pending_pods_are_left(site):
    site.node("a")
    site.pod("bare", volumes=mounts("missing"))
    site.workload(DEPLOYMENT, "stateless", volumes=mounts("missing"))
    site.workload(STATEFUL_SET, "elsewhere", nodeSelector={"no": "where"})
    site.judged(3)
    assert tidy(site) == {}


def test_only_unused_claims_with_the_prefix_go(site):
    kept = {"queue-running", "queue-finished", "queue-leaving", "queue-second", "other"}
    for name in (*kept, "queue-unused"):
        site.claim(name)
    node = site.node("a")
    for name, phase in {
        "running": "Running",
        "finished": "Succeeded",
        "leaving": "Running",
    }.items():
        pod = site.pod(name, nodeName=node, volumes=mounts(f"queue-{name}"))
        site.client.patch(pod, {"status": {"phase": phase}}, part="status")
    site.client.delete(site.find(POD, "leaving"))
    site.stuck_pod(claims=("missing", "queue-second"))
    assert tidy(site) == {"queue-unused": "delete", "web-0": "delete"}
    assert site.claims() == kept


def test_the_clock_survives_a_restart(site):
    site.claim("queue-a")
    assert tidy(site, 60) == {"queue-a": "mark"}
    assert tidy(site, 60, after=30) == {"queue-a": "keep"}
    assert site.claims() == {"queue-a"}
    assert tidy(site, 60, after=60) == {"queue-a": "delete"}
    assert site.claims() == set()


def test_the_clock_starts_again_after_a_use(site):
    site.claim("queue-a")
    tidy(site, 60)
    user = site.pod("user", volumes=mounts("queue-a"))
    assert tidy(site, 60, after=100) == {"queue-a": "unmark"}
    assert DETACHED not in site.find(VOLUME_CLAIM, "queue-a").annotations
    site.client.delete(user)
    assert tidy(site, 60, after=200) == {"queue-a": "mark"}


def test_the_clock_starts_again_with_another_volume_or_a_garbled_value(site):
    bound, garbled = site.claim("queue-bound"), site.claim("queue-garbled")
    tidy(site, 60)
    site.client.patch(bound, {"spec": {"volumeName": "another"}})
    site.client.patch(garbled, {"metadata": {"annotations": {DETACHED: "0"}}})
    assert tidy(site, 60, after=100) == {"queue-bound": "mark", "queue-garbled": "mark"}


def test_a_volume_is_destroyed_only_when_that_is_asked_for(site):
    site.claim("queue-delete", "Delete")
    site.claim("queue-retain", "Retain")
    assert tidy(site, 60, act=False) == {"queue-delete": "keep", "queue-retain": "mark"}
    assert tidy(site) == {"queue-delete": "keep", "queue-retain": "delete"}
    assert site.claims() == {"queue-delete"}
    assert tidy(site, destroy_volumes=True) == {"queue-delete": "delete"}
    assert site.claims() == set()


@pytest.mark.parametrize("delay", [0, 60])
def test_claims_that_change_during_a_pass_are_left(site, delay):
    _, changed, gone, replaced = (site.claim(f"queue-{name}") for name in "abcd")
    actions = janitor(site, delay).actions()
    assert next(actions).name.endswith("/queue-a")
    site.client.patch(changed, {"metadata": {"labels": {"changed": "yes"}}})
    for claim in (gone, replaced):
        site.client.delete(claim)
    site.until(lambda: not any(site.find(VOLUME_CLAIM, c.name) for c in (gone, replaced)))
    site.claim(replaced.name)
    assert list(actions) == []
    assert site.claims() >= {changed.name, replaced.name}


def test_a_claim_that_a_pod_takes_during_a_pass_is_left(site):
    site.claim("queue-a")
    site.claim("queue-b")
    actions = janitor(site).actions()
    assert next(actions).name.endswith("/queue-a")
    site.pod("late", volumes=mounts("queue-b"))
    assert list(actions) == []
    assert site.claims() == {"queue-b"}


CLAIMS = st.sets(st.sampled_from(["queue-a", "queue-b", "queue-c"]))
PHASES = st.sampled_from(["Pending", "Running", "Succeeded", "Failed"])


@settings(max_examples=10)
@given(st.lists(st.tuples(CLAIMS, PHASES), max_size=3))
def test_a_claim_in_use_is_never_selected(plane, pods):
    with Site(plane) as site:
        every = {site.claim(f"queue-{name}").name for name in "abcd"}
        for index, (claims, phase) in enumerate(pods):
            pod = site.pod(f"p{index}", schedulerName="none", volumes=mounts(*sorted(claims)))
            site.client.patch(pod, {"status": {"phase": phase}}, part="status")
        used = set().union(*(claims for claims, _ in pods))
        assert set(tidy(site)) == every - used
        assert site.claims() == used


@pytest.mark.parametrize(("delay", "verb"), [("0", "delete"), ("1m", "mark")])
def test_without_yes_nothing_is_written(site, capsys, delay, verb):
    marked = {"metadata": {"annotations": {DETACHED: "stale"}}}
    used = site.client.patch(site.claim("queue-used"), marked)
    before = [site.stuck_pod(claims=("missing", used.name)), site.claim("queue-a"), used]
    assert main(command(site, "--once", f"--delay={delay}")) == 0
    said = capsys.readouterr().out
    assert f"would delete Pod {site.name}/web-0: its claim missing is missing" in said
    assert f"would {verb} PersistentVolumeClaim {site.name}/queue-a" in said
    assert [site.find(obj.kind, obj.name).version for obj in before] == [o.version for o in before]
    assert not site.client.first(EVENT, site.name, fields="source=kubevet-janitor")


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--claim-prefix=", "prefix is empty"),
        ("--claim-prefix=queue-*", "not a pattern"),
        ("--namespace=", "not the name of a namespace"),
        ("--namespace=absent", "no namespace 'absent'"),
    ],
)
def test_bad_input_ends_even_the_loop(site, capsys, flag, words):
    assert main(command(site, "--yes", flag)) == 2
    assert words in capsys.readouterr().err


def test_the_loop_goes_on_until_sigterm(site):
    argv = [sys.executable, "-m", "kubevet", *command(site, "--yes", "--delay=0")]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as loop:
        try:
            assert loop.stdout.readline().startswith("Nothing to tidy")
            site.claim("queue-a")
            assert loop.stdout.readline().startswith("deleted PersistentVolumeClaim")
        finally:
            loop.send_signal(signal.SIGTERM)
        assert (loop.stderr.read(), loop.wait()) == ("", 0)


def deploy(site, monkeypatch, folder, *, without=None, manifest=MANIFEST):
    """Create the manifest, become its pod, and return the arguments of its container."""
    documents = list(yaml.safe_load_all(manifest.read_text().replace("my-namespace", site.name)))
    for document in documents:
        for rule in document.get("rules", []):
            rule["verbs"] = [verb for verb in rule["verbs"] if verb != without]
        site.add(document)  # which validates strictly
    pod = documents[-1]["spec"]["template"]["spec"]
    account = pod["serviceAccountName"]

    def allowed(verb, resource, namespace):
        asked = {"verb": verb, "resource": resource, "namespace": namespace}
        spec = {"user": f"system:serviceaccount:{site.name}:{account}", "resourceAttributes": asked}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return site.client.request("POST", path, {"spec": spec})["status"]["allowed"]

    site.until(
        lambda: allowed("list", "pods", site.name) and allowed("get", "persistentvolumes", "")
    )
    issued = site.client.request("POST", SERVICE_ACCOUNT.path(site.name, account) + "/token", {})
    (folder / "token").write_text(issued["status"]["token"])
    (folder / "ca.crt").write_bytes(site.client.connection.authority)
    server = urlsplit(site.client.connection.server)
    monkeypatch.setattr(f"{kubeconfig_entry.__module__}.ACCOUNT_FOLDER", folder)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", server.hostname)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    return pod["containers"][0]["args"]


def test_the_manifest_grants_enough(site, monkeypatch, tmp_path):
    arguments = [*deploy(site, monkeypatch, tmp_path), "--once", "--yes"]
    stuck = site.stuck_pod()
    site.claim("queue-a", "Retain")
    assert main(arguments) == 0
    assert DETACHED in site.find(VOLUME_CLAIM, "queue-a").annotations
    site.refused("web-0", "not found", other_than=stuck)
    assert main([*arguments, "--delay=0"]) == 0
    assert site.claims() == set()


def test_the_manifest_meets_the_restricted_standard(plane):
    pod = list(yaml.safe_load_all(MANIFEST.read_text()))[-1]["spec"]["template"]["spec"]
    with Site(plane, security="restricted") as site:
        with pytest.raises(ApiError, match="violates PodSecurity"):
            site.pod("control")
        assert site.create(POD, "janitor", spec=pod | {"serviceAccountName": "default"}).uid


def test_each_refusal_is_reported_and_fails_the_command(site, monkeypatch, tmp_path, capsys):
    arguments = deploy(site, monkeypatch, tmp_path, without="delete")
    names = {site.claim(name).name for name in ("queue-a", "queue-b")}
    assert main([*arguments, "--once", "--yes", "--delay=0"]) == 1
    errors = capsys.readouterr().err.splitlines()
    assert ["could not delete" in line and "(403)" in line for line in errors] == [True, True]
    assert site.claims() == names


def cron_job(site, claim):
    template = {"spec": site.spec(volumes=mounts(claim), restartPolicy="Never")}
    spec = {"schedule": "@yearly", "jobTemplate": {"spec": {"template": template}}}
    return site.create(CRON_JOB, "nightly", spec=spec)


def test_replicas_that_wait_their_turn_keep_their_claims(site):
    for ordinal in range(4):
        site.claim(f"queue-db-{ordinal}")
    site.workload(STATEFUL_SET, "db", {"replicas": 3, "volumeClaimTemplates": TEMPLATES})
    site.judged(1)
    assert tidy(site) == {"queue-db-1": "keep", "queue-db-2": "keep", "queue-db-3": "delete"}
    assert site.claims() == {"queue-db-0", "queue-db-1", "queue-db-2"}


def test_each_kind_of_workload_keeps_the_claim_that_it_names(site):
    idle = {
        STATEFUL_SET: {"replicas": 0},
        DEPLOYMENT: {"replicas": 0},
        REPLICA_SET: {"replicas": 0},
        REPLICATION_CONTROLLER: {"replicas": 0, "selector": None},
        DAEMON_SET: {},
        JOB: {"suspend": True},
    }
    for kind, spec in idle.items():
        restart = "Never" if kind is JOB else "Always"
        claim = site.claim(f"queue-{kind.plural}").name
        site.workload(kind, kind.plural, spec, volumes=mounts(claim), restartPolicy=restart)
    cron_job(site, site.claim("queue-cronjobs").name)
    wanted = site.claims()
    site.claim("queue-nobody")
    assert tidy(site) == dict.fromkeys(wanted, "keep") | {"queue-nobody": "delete"}
    assert site.claims() == wanted


def test_a_claim_is_kept_while_another_is_yet_to_be_cloned_from_it(site):
    def clone_of(name):
        return SIZE | {"dataSource": {"kind": VOLUME_CLAIM.name, "name": site.claim(name).name}}

    templates = [{"metadata": {"name": "data"}, "spec": clone_of("queue-seed")}]
    site.workload(STATEFUL_SET, "readers", {"replicas": 0, "volumeClaimTemplates": templates})
    metadata = {"name": "copy", "namespace": site.name}
    head = {"apiVersion": "v1", "kind": VOLUME_CLAIM.name, "metadata": metadata}
    site.client.create(head | {"spec": clone_of("queue-original")})
    assert tidy(site) == {"queue-seed": "keep", "queue-original": "keep"}


def test_a_claim_that_is_listed_as_kept_does_not_follow_its_clone_in_one_pass(site):
    source = {"kind": VOLUME_CLAIM.name, "name": site.claim("queue-source").name}
    metadata = {"name": "queue-clone", "namespace": site.name}
    head = {"apiVersion": "v1", "kind": VOLUME_CLAIM.name, "metadata": metadata}
    site.client.create(head | {"spec": SIZE | {"dataSource": source}})
    site.claim("queue-other")
    expected = {"queue-clone": "delete", "queue-other": "delete", "queue-source": "keep"}
    assert tidy(site, act=False) == tidy(site) == expected


def test_only_the_ordinals_that_are_asked_for_are_wanted():
    spec = {"replicas": 2, "ordinals": {"start": 5}, "volumeClaimTemplates": TEMPLATES}
    wanted = WantedClaims([STATEFUL_SET({"metadata": {"name": "db"}, "spec": spec})])
    ends = ["4", "5", "6", "7", "05", "5-5", ""]
    assert [end for end in ends if wanted.by(f"queue-db-{end}")] == ["5", "6"]


def test_an_ended_job_and_an_old_revision_want_nothing():
    spec = {"replicas": 0, "template": {"spec": {"volumes": mounts("queue-a")}}}
    done = {"conditions": [{"type": "Complete", "status": "True"}]}
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "controller": True}
    owned = {"ownerReferences": [owner]}
    job = JOB({"spec": spec, "status": done})
    old = REPLICA_SET({"metadata": owned, "spec": spec})
    rolling = REPLICA_SET({"metadata": owned, "spec": spec | {"replicas": 1}})
    assert not WantedClaims([job, old]).by("queue-a")
    assert WantedClaims([rolling]).by("queue-a")


def test_a_workload_that_comes_during_a_pass_keeps_its_claim(site):
    site.claim("queue-a")
    site.claim("queue-b")
    actions = janitor(site).actions()
    assert next(actions).name.endswith("/queue-a")
    cron_job(site, "queue-b")
    assert [action.why for action in actions] == [f"CronJob {site.name}/nightly still wants it"]
    assert site.claims() == {"queue-b"}


def test_a_workload_stops_the_clock(site):
    site.claim("queue-a")
    assert tidy(site, 60) == {"queue-a": "mark"}
    cron_job(site, "queue-a")
    assert tidy(site, 60, after=100) == {"queue-a": "unmark"}


def test_without_a_right_to_some_workloads_no_claim_goes(site, monkeypatch, tmp_path, capsys):
    narrow = tmp_path / "janitor.yaml"
    narrow.write_text(MANIFEST.read_text().replace(", cronjobs", "").replace(", replicasets", ""))
    arguments = deploy(site, monkeypatch, tmp_path, manifest=narrow)
    names = {site.claim(name).name for name in ("queue-a", "queue-b")}
    assert main([*arguments, "--once", "--yes", "--delay=0"]) == 1
    assert capsys.readouterr().err.count("no right to list replicasets.apps, cronjobs.batch.") == 2
    assert site.claims() == names


@pytest.mark.parametrize("hours", [2, -2])
def test_the_servers_time_decides(site, monkeypatch, capsys, hours):
    class WrongClock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=hours)

    claim = site.claim("queue-a")
    site.client.patch(claim, {"metadata": {"annotations": {DETACHED: mark(claim, claim.created)}}})
    monkeypatch.setattr(janitor_module, "datetime", WrongClock)
    assert main(command(site, "--once", "--yes", "--delay=1h")) == 0
    assert capsys.readouterr().out.startswith("kept PersistentVolumeClaim")
    assert site.claims() == {"queue-a"}


def test_what_an_operator_owns_is_kept_while_it_sleeps(site):
    database = site.create(kinds.CONFIG_MAP, "database")
    owned = {"ownerReferences": [database.reference | {"controller": True}]}
    site.client.patch(site.claim("queue-owned"), {"metadata": owned})
    template = {"metadata": {"name": "queue"}, "spec": site.claim("queue-db-0").spec}
    spec = {"replicas": 0, "serviceName": "db", "volumeClaimTemplates": [template]}
    site.client.patch(site.workload(kinds.STATEFUL_SET, "db", spec), {"metadata": owned})
    site.claim("queue-unused")
    assert tidy(site) == {"queue-owned": "keep", "queue-db-0": "keep", "queue-unused": "delete"}
