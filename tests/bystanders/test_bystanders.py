"""Whatever runs, in whatever order and to whatever end, a team beside it comes to no harm."""

import itertools
import random
import re
import signal
import threading
from collections import Counter
from contextlib import contextmanager

import pytest
from plays import MAX_NODES, as_template, play
from population import arrivals, go_home, settle_in
from proxy import DROP, LOSE_REPLY, PASS, UNAVAILABLE, TroubleProxy
from sites import Site, own_suite, require_real_nodes
from witness import AUDIT_POLICY, USER, Witness

from kubevet.lab.lab import Lab
from kubevet.settings import schema
from real_cluster.lab import RealLab

CLUSTERS = {
    "karpenter": ("eks-karpenter", False),
    "groups": ("eks-node-groups", False),
    "operator": ("eks-karpenter", True),
    "gke": ("gke", False),
}
TOKEN = "only-kubevet-has-this"
UNSEEN = "{apiVersion: v1, kind: ConfigMap, metadata: {name: unseen}}"
SEEDS, SEEDS_TO_A_LAB = 200, 10


@contextmanager
def inhabited(cluster, lab_class=Lab):
    platform, operator = CLUSTERS[cluster]
    with lab_class(schema.Lab(platform=platform)) as lab:
        with (lab.folder / "tokens.csv").open("a") as tokens:
            tokens.write(f"{TOKEN},{USER},{USER},system:masters\n")
        lab.write("audit.json", AUDIT_POLICY)
        lab.boot("--audit-policy-file=audit.json", "--audit-log-path=audit.log", settled=True)
        settle_in(site := Site(lab), operator=operator)
        yield site
        lab.check()


def perform(site, seed, folder, *, patience="6s", steps=""):
    """Return the harms that one seed's play did, and the statuses of its scenarios."""
    its = play(seed)
    own_suite(
        folder,
        its.feature,
        templates_unseen=UNSEEN,
        templates_it=as_template(its.manifest),
        steps_further=steps,
    )
    (folder / "it.yaml").write_text(its.manifest)
    faults, requests, started = random.Random(seed), itertools.count(1), threading.Event()

    def trouble(_):
        if next(requests) == its.moment and its.ending and started.wait():
            command.process.send_signal(its.ending)
        faulty = faults.random() < its.fault_rate
        return faults.choice([DROP, LOSE_REPLY, UNAVAILABLE]) if faulty else PASS

    with Witness(site) as witness, TroubleProxy(site.lab) as proxy:
        proxy.trouble = trouble
        config = proxy.kubeconfig(folder / "kubeconfig", {"token": TOKEN})
        words = f"-j{its.jobs}", f"-Dmax_nodes={MAX_NODES}", f"-Dtimeouts.max={patience}"
        with arrivals(site.client, seed):
            command = site.run("-Dcontext=proxied", *words, kubeconfig=config, cwd=folder)
            started.set()
            run = re.search(r"kubevet run (\w+)", command.wait().output)[1]
            sweep = "sweep", f"--run={run}", "--yes"
            if command.status == -signal.SIGKILL:
                site.command(*sweep, "--context=proxied", kubeconfig=config).wait()
        harms = witness.harms(MAX_NODES)
        assert witness.audit or its.ending, command.output
        go_home(site)
        if "NodePool 0-" in " ".join(left := witness.leftovers(run)):  # It was left to their pod.
            site.command(*sweep).ends(0)
            left = witness.leftovers(run)
    return [*harms, *(f"{each} was left." for each in left)], command


def assert_harmless(site, seeds, folder, **options):
    statuses = Counter()
    for seed in seeds:
        harms, command = perform(site, seed, folder / str(seed), **options)
        assert not harms, "\n".join([f"Seed {seed}", *harms, play(seed).feature, command.output])
        statuses.update(each.status for each in command.run.scenarios)
    print(dict(statuses))
    return statuses


@pytest.mark.parametrize(("cluster", "seed"), [("karpenter", 1031), ("groups", 1023)])
def test_a_few_seeds(cluster, seed, tmp_path):
    with inhabited(cluster) as site:
        assert_harmless(site, [seed], tmp_path, patience="20s")


@pytest.mark.long
@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_TO_A_LAB))
def test_many_seeds(first, tmp_path):
    cluster = ["karpenter", "groups", "operator", "groups", "karpenter"][first // 10 % 5]
    with inhabited("gke" if first % 100 == 80 else cluster) as site:
        assert assert_harmless(site, range(first, first + SEEDS_TO_A_LAB), tmp_path)["passed"]


@pytest.mark.long
@pytest.mark.heavy
@pytest.mark.real
@pytest.mark.parametrize(("cluster", "first"), [("karpenter", 312), ("groups", 310)])
def test_some_seeds_on_real_nodes(cluster, first, tmp_path):
    require_real_nodes()
    with inhabited(cluster, RealLab) as site:
        assert assert_harmless(site, range(first, first + 3), tmp_path, patience="30s")["passed"]


NO_DOOR = """
from kubevet.scenario.door import Door
Door.enter = Door.enter_through = lambda *_, **__: None
"""
ONLY_DEPLOYMENTS_REPELLED = f"""{NO_DOOR}
from kubevet.scenario import repelling
repelling._OF_WORKLOADS = ("pod-template-hash",)
"""
NO_CLAIM_GUARD = """
from kubevet.manifests import manifest
manifest.refuse_existing_volumes = manifest.require_own_storage = lambda *_: None
"""
SOFT_TAINT = """
from kubevet.accelerators import serving
from kubevet.nodes import own_pool
from kubevet.scenario import repelling
hard = own_pool.own_taints
own_pool.own_taints = lambda *a: [t | {"effect": "PreferNoSchedule"} for t in hard(*a)]
serving._require_helpers_to_reach_us = lambda *_: None
repelling.teams_workloads = repelling.teams_pods = list
"""
IN_ORDER = r"Number \d\nGiven machines that may.*\n.*\n.*\nWhen the machine is marked"
EARLY_POD = r"(neighbour is running|workload is running).*\n(.*\n)?Given machines that may"


@pytest.mark.long
@pytest.mark.parametrize(
    ("cluster", "without_guard", "in_the_play", "harm"),
    [
        ("karpenter", NO_CLAIM_GUARD, "ledger", "PersistentVolume ledger was bound or deleted"),
        ("groups", NO_DOOR, EARLY_POD + r".*\n(.*\n)?When the machine is marked", "nodes ip-"),
        ("groups", ONLY_DEPLOYMENTS_REPELLED, IN_ORDER, "DeletionByTaintManager"),
        ("operator", SOFT_TAINT, "Given NVIDIA GPU machines", "ran on a node that kubevet removes"),
    ],
    ids=["existing volume", "early workload", "shared label", "soft taint"],
)
def test_it_finds_the_harm_when_a_guard_is_taken_out(
    cluster, without_guard, in_the_play, harm, tmp_path
):
    """It tries the first seeds whose play has the steps in question, and runs to its end."""
    plays = ((seed, play(seed)) for seed in itertools.count())
    apt = (s for s, p in plays if not p.ending and re.search(in_the_play, p.feature + p.manifest))

    def harms_of(seed):
        """Each has a new lab, since the team's pods prefer the nodes that an earlier play left."""
        with inhabited(cluster) as site:
            return perform(site, seed, tmp_path / str(seed), steps=without_guard)[0]

    assert any(harm in each for seed in itertools.islice(apt, 30) for each in harms_of(seed))
