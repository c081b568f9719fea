import json

import pytest
from housekeeping_site import Site, containers, mounts
from sites import SHARES_A_PLANE

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cli import main
from kubevet.cluster.kinds import DAEMON_SET, JOB, NODE, POD
from kubevet.cluster.names import HOSTNAME, POOL
from kubevet.cluster.selectors import PREFERRED, REQUIRED
from kubevet.housekeeping.advisor import START_UP, advise
from kubevet.housekeeping.pool import belongs

pytestmark = SHARES_A_PLANE


@pytest.fixture
def site(plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    with Site(plane) as site:
        yield site


def advice(site, **options):
    return advise(site.client, site.name, **options)


def verdicts(site):
    return {pod.name: (pod.short_of_resources, pod.reason) for pod in advice(site).pending}


def term(operator, *values, key=POOL):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def affinity(required=(), preferred=()):
    rules = {PREFERRED: [{"weight": 1, "preference": each} for each in preferred]}
    must = {REQUIRED: {"nodeSelectorTerms": list(required)}} if required else {}
    return {"affinity": {"nodeAffinity": rules | must}}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"nodeSelector": {POOL: "a"}}, True),
        (affinity([term("In", "a")]), True),
        (affinity([term("In", "b"), term("In", "a", "c")]), True),
        (affinity(preferred=[term("In", "a")]), True),
        (affinity([term("In", "z", key="zone")], [term("In", "a")]), True),
        ({}, False),
        ({"nodeSelector": {"zone": "a"}}, False),
        ({"nodeSelector": {POOL: "b"}} | affinity(preferred=[term("In", "a")]), False),
        (affinity([term("In", "b")], [term("In", "a")]), False),
        (affinity([term("NotIn", "a")]), False),
        (affinity([term("NotIn", "b")]), False),
        (affinity([term("Exists")]), False),
    ],
)
def test_which_pods_belong_to_a_pool(spec, expected):
    assert belongs(spec, POOL, "a") == expected


def test_only_pods_that_a_new_node_would_help_count(site):
    node = site.node("a")
    site.pod("bound", nodeName=node, containers=containers(cpu="2800m"))
    large = {"containers": containers(cpu="2100m")}
    elsewhere = {"nodeSelector": {POOL: site.name, "disk": "ssd"}}
    apart = [{"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "absent"}}}]
    site.pod("huge", containers=containers(cpu="64"))
    site.pod("gpu", containers=containers(**{NVIDIA_GPU: "1"}))
    site.pod("tainted", tolerations=[], **large)
    site.pod("claim", volumes=mounts("missing"), **large)
    site.pod("selector", **elsewhere, **large)
    site.pod("pinned", nodeSelector={POOL: site.name, HOSTNAME: node}, **large)
    site.pod("affinity", affinity={"podAffinity": {REQUIRED: apart}})
    site.pod("foreign", nodeSelector={POOL: "another"}, **large)
    site.judged(9)
    site.refused("claim", "not found")
    site.refused("affinity", "pod affinity")
    site.pod("gated", schedulingGates=[{"name": "quota"}], **large)
    site.pod("unjudged", schedulerName="nobody", **large)
    expected = {
        "huge": "even an empty node of the pool: too little cpu",
        "gpu": f"too little {NVIDIA_GPU}",
        "tainted": f"the taint {site.name}",
        "claim": 'persistentvolumeclaim "missing" not found',
        "selector": "node selector",
        "pinned": "particular nodes",
        "affinity": "pod affinity",
        "gated": "scheduling gate quota",
        "unjudged": "nobody has given no verdict",
    }
    found = verdicts(site)
    assert found.keys() == expected.keys()
    for name, (short, reason) in found.items():
        assert not short and expected[name] in reason, name
    assert advice(site).target == 1

    site.pod("short", **large)
    site.refused("short", "Insufficient cpu")
    assert verdicts(site)["short"] == (True, "insufficient cpu")
    assert advice(site).target == 3  # (2.8 + 2 * 2.1) CPUs at 2.8 a node
    assert advice(site, maximum=2).target == 2


def test_requests_add_up_as_the_scheduler_adds_them(site):
    site.node("a", **{NVIDIA_GPU: "2"})
    sidecar = containers(cpu="1")[0] | {"name": "sidecar", "restartPolicy": "Always"}
    setup = containers(cpu="2")[0] | {"name": "setup"}
    main = containers(cpu="1", **{NVIDIA_GPU: "2"})
    site.pod("first", initContainers=[sidecar, setup], containers=main)
    site.until(lambda: site.find(POD, "first").node)
    assert advice(site).requested == {"cpu": 3, NVIDIA_GPU: 2, "pods": 1}
    site.pod("cpu", containers=containers(cpu="1001m"))
    site.pod("gpu", containers=containers(**{NVIDIA_GPU: "1"}))
    site.judged(3)
    assert verdicts(site) == {
        "cpu": (True, "insufficient cpu"),
        "gpu": (True, f"insufficient {NVIDIA_GPU}"),
    }
    assert advice(site).target == 3  # 4 GPUs at 1.4 a node


def test_a_pool_shrinks_unless_it_has_lost_nodes(site):
    nodes = [site.node(str(index)) for index in range(20)]
    for node in nodes[:14]:
        site.pod(node, nodeName=node, containers=containers(cpu="3"))
    done = site.pod("done", nodeName=nodes[-1], containers=containers(cpu="4"))
    site.client.patch(done, {"status": {"phase": "Succeeded"}}, part="status")
    assert (advice(site).nodes, advice(site).target, advice(site).pending) == (20, 15, [])
    assert advice(site, minimum=17).target == 17
    assert [advice(site, previous_nodes=count).target for count in (19, 20, 21)] == [15, 15, 20]
    assert advice(site, namespace="default").requested == {}


def test_daemons_keep_no_node_but_a_pod_without_requests_does(site):
    node = site.node("a")
    site.workload(DAEMON_SET, "agent", containers=containers(cpu="1"))
    site.until(lambda: any(pod.node for pod in site.client.each(POD, site.name)))
    assert advice(site).target == 0
    site.pod("whole-node", containers=containers(cpu="4"))
    site.judged(2)
    assert verdicts(site)["whole-node"][0] is False  # every new node gets the daemon too
    site.pod("idle", nodeName=node)
    assert advice(site).target == 1


def test_a_pool_grows_from_zero_and_keeps_a_node_that_is_starting(site):
    assert (advice(site).nodes, advice(site).target) == (0, 0)
    site.pod("first", containers=containers(cpu="1"))
    site.judged(1)
    assert (verdicts(site), advice(site).target) == ({"first": (True, "the pool has no nodes")}, 1)
    unready = {"type": "Ready", "status": "False"}
    status = {"capacity": {"cpu": "4", "pods": "110"}, "conditions": [unready]}
    site.create(NODE, site.name, {"labels": {POOL: site.name}}, status=status)
    starting = "no node is ready for it: node.kubernetes.io/not-ready"
    assert (verdicts(site), advice(site).target) == ({"first": (True, starting)}, 1)


def test_the_states_of_jobs(site):
    node = site.node("a")

    def job(name, spec=None, **changes):
        site.workload(
            JOB, name, {"backoffLimit": 0} | (spec or {}), restartPolicy="Never", **changes
        )

    job("starting", nodeName=node, containers=containers(cpu="3"))
    site.judged(1)
    job("waiting", containers=containers(cpu="3"))
    job("huge", containers=containers(cpu="64"))
    job("foreign", nodeSelector={POOL: "another"})
    job("paused", {"suspend": True})
    job("idle", {"parallelism": 0})
    phases = ("Running", "Succeeded", "Failed")
    for phase in phases:
        job(phase.lower(), nodeName=node)
    site.judged(7)
    for phase in phases:
        pod = site.client.first(POD, site.name, labels=f"app={phase.lower()}")
        site.client.patch(pod, {"status": {"phase": phase}}, part="status")
    site.until(lambda: all(site.find(JOB, name).conditions for name in ("succeeded", "failed")))
    states = {name.partition("/")[2]: state for name, state in advice(site).jobs.items()}
    assert states == {
        "starting": "starting",
        "waiting": "waiting for node scaling",
        "huge": "pending: it would not fit even an empty node of the pool: too little cpu",
        "paused": "suspended",
        "idle": "no pod yet",
        "running": "running",
        "succeeded": "succeeded",
        "failed": "failed: BackoffLimitExceeded",
    }


def test_the_command_prints_tables_or_json(site, capsys):
    node = site.node("a", labels={"team": site.name})
    wish = {"nodeSelector": {}, "containers": containers(cpu="2500m", memory="1536Mi")}
    site.pod("bound", nodeName=node, **wish)
    site.pod("next", **wish, **affinity([term("In", site.name, key="team")]))
    site.judged(2)
    command = ["capacity", "--context=kubevet-lab", f"--pool={site.name}", "--label=team"]
    assert main(command) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == f"Pool {site.name} has 1 node; its target is 3."
    assert {"cpu 7.5 4", "memory 4.5Gi 16Gi", f"{site.name}/next yes insufficient cpu"} < set(lines)
    assert main([*command, "--json", "--max=2"]) == 0
    pending = {"namespace": site.name, "name": "next", "short_of_resources": True}
    assert json.loads(capsys.readouterr().out) == {
        "pool": site.name,
        "nodes": 1,
        "target": 2,
        "requested": {"cpu": 7.5, "memory": 4.5 * 2**30, "pods": 3},
        "allocatable": {"cpu": 4, "memory": 16 * 2**30, "pods": 110},
        "pending": [pending | {"reason": "insufficient cpu"}],
        "jobs": {},
    }


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--pool="], "not the name of a pool"),
        (["--pool=a,b=c"], "not the name of a pool"),
        (["--pool=a", "--label=x y"], "not a label's key"),
        (["--pool=a", "--min=5", "--max=2"], "minimum (5) is above the maximum (2)"),
    ],
)
def test_bad_input_is_named(site, capsys, flags, words):
    assert main(["capacity", "--context=kubevet-lab", *flags]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    "wish", [{"tolerations": []}, {"containers": containers(**{NVIDIA_GPU: "1"})}], ids=str
)
def test_a_waiting_pod_keeps_a_node_that_is_still_starting_up(site, monkeypatch, wish):
    site.node("a")
    site.pod("gated", schedulingGates=[{"name": "quota"}])
    assert advice(site).target == 0
    site.pod("first", **wish)
    site.until(lambda: site.find(POD, "first").unschedulable)
    assert advice(site).target == 1
    site.node("b")
    site.node("c")
    site.pod("second", **wish)
    assert advice(site).target == 2
    later = site.client.now() + START_UP * 2
    monkeypatch.setattr(site.client, "now", lambda: later)
    assert advice(site).target == 1
