"""The team's nodes, beside what the cloud has behind each."""

from collections.abc import Iterator
from datetime import timedelta

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import POOL
from kubevet.discovery.cloud import Cloud
from kubevet.discovery.inventory import TEAMS_NODES
from kubevet.errors import Inconclusive, NotNow
from kubevet.upgrades.blockers import Blocker
from kubevet.upgrades.stalls import in_words


class Instances:
    def __init__(self, client: Client, cloud: Cloud) -> None:
        listed = client.each(kinds.NODE, labels=TEAMS_NODES)
        self.nodes = {id: node for node in listed if (id := cloud.id_of(node))}
        """The keys are the ids of their instances."""
        if not self.nodes:
            raise NotNow(f"no node is an instance of {cloud.name} just now")
        self._instances = {each.id: each for each in cloud.find(self.nodes)}
        if not (self._instances or cloud.knows(self.nodes)):
            raise Inconclusive(cloud.not_the_clusters("the cluster's instances"))
        self._now = client.now()

    def mislabelled(self) -> Iterator[Blocker]:
        for id, instance in self._instances.items():
            has = self.nodes[id].labels
            wrong = [
                f"{key}={has[key]}, and its instance {id} has {value or 'none'}"
                for key, value in instance.labels.items()
                if has.get(key) and has[key] != value
            ]
            if wrong:
                cure = "Pods are placed by these labels. Mend what sets them, and replace the node"
                yield Blocker(self.nodes[id], f"has {'; '.join(wrong)}", cure)

    def outlived(self, allowed: timedelta) -> Iterator[Blocker]:
        """A node group may park a stopped instance, which a NodePool never starts again."""
        for id, node in self.nodes.items():
            state = self._instances[id].state if id in self._instances else "gone"
            is_dead = state == "gone" or (state == "stopped" and POOL in node.labels)
            silent_for = self._now - (node.condition("Ready").since or node.created)
            if is_dead and not node.ready and silent_for > allowed:
                trouble = f"has not been ready for {in_words(silent_for)}, and {id} is {state}"
                cure = "Delete it, and check the cloud controller and the interruption queue"
                yield Blocker(node, trouble, cure)
