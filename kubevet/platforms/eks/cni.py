"""Whether the VPC CNI gives pods interfaces of their own, and switching that on for a run."""

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Obj, dig
from kubevet.discovery.inventory import Inventory
from kubevet.errors import Absent
from kubevet.planning.requirements import require_opt_in
from kubevet.scenario import leases
from kubevet.scenario.matchers import Every, matcher
from kubevet.scenario.sandbox import Sandbox

NAME, NAMESPACE, VARIABLE = "aws-node", "kube-system", "ENABLE_POD_ENI"
INIT, DEMUX = "aws-vpc-cni-init", "DISABLE_TCP_EARLY_DEMUX"
MODE = "POD_SECURITY_GROUP_ENFORCING_MODE"
WHY_OPT_IN = f"{VARIABLE} is off, and switching it on restarts the CNI on every node"


def pod_eni_is_on(client: Client | Inventory) -> bool:
    """Say whether ENABLE_POD_ENI is on permanently, and not just switched on by some run."""
    # The Lease is read before and after, as another run may take or release it in between.
    borrowed = leases.find_lease(client, "cni")
    return is_on(client, VARIABLE) and not (borrowed or leases.find_lease(client, "cni"))


def drops_tcp_probes(client: Client | Inventory) -> bool:
    """By default the CNI drops probes to a pod with its own interface (its README, at b521883)."""
    return value_of(client, MODE).lower() != "standard" and not is_on(client, DEMUX, INIT)


def switch_pod_eni_on(box: Sandbox) -> None:
    """ENABLE_POD_ENI stays on until the run ends, since each change restarts the CNI everywhere."""
    require_opt_in(box.settings, "cni", WHY_OPT_IN)
    lease = leases.take_lease(box, "cni", for_the_run=True)
    client, cni = box.client, daemon_set(box.client)
    if not is_on(client, VARIABLE):
        has_init = any(each["name"] == INIT for each in pod_template(cni).containers)
        if drops_tcp_probes(client) and has_init:
            # A Lease stores only one value to restore.
            second = leases.take_lease(box, "cni-probes", for_the_run=True)
            leases.set_variable(client, second, cni, INIT, {"name": DEMUX, "value": "true"})
        leases.set_variable(client, lease, cni, NAME, {"name": VARIABLE, "value": "true"})
    source = box.named(kinds.DAEMON_SET, NAME, NAMESPACE)
    box.eventually(source, Every(_rolled_out()), within="provisioning", chain=())
    box.note(f"{VARIABLE} was off. It was switched on for this run, and is put back at its end.")


@matcher("a CNI that has restarted on every node")
def _rolled_out(cni: Obj) -> str | None:
    counts = ("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    desired, updated, available = (cni.status.get(count, 0) for count in counts)
    seen = cni.status.get("observedGeneration") == cni.metadata["generation"]
    return None if seen and desired == updated == available else f"{updated} of {desired} have"


def daemon_set(client: Client | Inventory) -> Obj:
    if cni := client.find(kinds.DAEMON_SET, NAME, NAMESPACE):
        return cni
    raise Absent(f"the cluster has no Amazon VPC CNI ({NAMESPACE}/{NAME}), which it needs")


def is_on(client: Client | Inventory, variable: str, container: str = NAME) -> bool:
    return value_of(client, variable, container).lower() in ("true", "t", "1")


def value_of(client: Client | Inventory, variable: str, name: str = NAME) -> str:
    def stored(reference: dict[str, str], key: str) -> str | None:
        config = client.find(kinds.CONFIG_MAP, reference["name"], NAMESPACE)
        return config.get("data", key) if config else None

    value = None
    containers = pod_template(daemon_set(client)).containers
    for container in (each for each in containers if each["name"] == name):
        for source in container.get("envFrom", []):
            if "configMapRef" in source and not source.get("prefix"):
                value = stored(source["configMapRef"], variable) or value
        for entry in (each for each in container.get("env", []) if each["name"] == variable):
            reference = dig(entry, "valueFrom", "configMapKeyRef")
            value = stored(reference, reference["key"]) if reference else entry.get("value")
    return str(value or "")
