"""A taint does not keep off a pod that tolerates every taint, but another pod's anti-affinity does.

A DaemonSet gives each node of the run's NodePools such a pod, from when it joins until it is gone.
The DaemonSet does not expire, since it has no pod once those nodes have expired. It is removed
last, or waiting pods would land on a node that is going.
"""

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.names import EXPIRES, OS, POOL, RUN
from kubevet.cluster.objects import timestamp
from kubevet.cluster.pod_templates import pod_parts, pods_of
from kubevet.cluster.selectors import REQUIRED
from kubevet.errors import Absent, NotAllowed
from kubevet.scenario import repelling
from kubevet.scenario.admission import Refused
from kubevet.scenario.owner import Owner
from kubevet.scenario.ownership import create_own
from kubevet.scenario.sandbox import Sandbox

SANDBOX_NUMBER = 0
NAME = "kubevet-doorkeeper"
PRIORITY = 1_000_000_000
"""No class but Kubernetes' own two is higher, so no workload preempts it. It preempts nobody."""


def ensure_doorkeeper(box: Sandbox) -> None:
    """Create the DaemonSet, unless another scenario of the run has done so."""
    client, name = box.client, box.session.sandbox_name(SANDBOX_NUMBER)
    try:
        if client.find(kinds.DAEMON_SET, NAME, name):
            # A sweep leaves a run alone for as long as one of its objects has not expired.
            if namespace := client.find(kinds.NAMESPACE, name):
                renewed = {EXPIRES: timestamp(box.expires)}
                client.patch(namespace, {"metadata": {"annotations": renewed}})
        else:
            _create(Owner(box.session, SANDBOX_NUMBER))
    except (Absent, ApiError, Refused) as error:
        box.note(
            "A pod that tolerates every taint may land on an empty node of kubevet's, "
            f"since the DaemonSet {NAME} could not be made: {error}"
        )


def _create(owner: Owner) -> None:
    run = owner.session.id
    in_a_pool = {"matchExpressions": [{"key": POOL, "operator": "Exists"}]}
    place = {
        "node_selector": {RUN: run, OS: "linux"},
        "affinity": {
            "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [in_a_pool]}},
            "podAntiAffinity": {REQUIRED: repelling.teams_pods()},
        },
        "tolerations": [{"operator": "Exists"}],
        "annotations": {},
    }
    highest = {"name": owner.priority_class, "value": PRIORITY, "preempts": False}
    owner.submit(owner.render("priority-class", **highest))
    (manifest,) = owner.render("background-service", name=NAME, place=place)
    owner.prepare_for_dry_run([manifest])
    del manifest["metadata"]["ownerReferences"]
    for each in (manifest, *(pod for pod, _ in pods_of(manifest))):
        try:
            admitted = owner.client.create(each, dry_run=True)
        except ApiError as error:
            if error.reason == "AlreadyExists":
                return
            raise
        # On a node of the team's, that anti-affinity would keep all their workloads off.
        selectors = (pod["spec"].get("nodeSelector") or {} for pod in pod_parts(admitted.raw))
        if any(selector.get(RUN) != run for selector in selectors):
            raise NotAllowed("admission moves its pods off the run's nodes")
    create_own(owner.client, manifest, owner.labels)
