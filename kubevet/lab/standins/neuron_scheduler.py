"""The Neuron scheduler. It works only while its extension and a pod with its profile run."""

import yaml

from kubevet.cluster import kinds
from kubevet.cluster.objects import Pod, dig
from kubevet.lab.standins import fitting
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import Controller, with_conditions


@decision
def extension_answers(pods: list[Pod]) -> bool:
    return any("neuron-scheduler" in image for pod in pods for image in pod.images)


class NeuronScheduler(Controller):
    def reconcile(self) -> None:
        world, placed = self.world, self.world.pods_by_node()
        waiting = [
            pod
            for pod in placed[""]
            if pod.spec["schedulerName"] != "default-scheduler" and not pod.terminating
        ]
        running = (
            [pod for pods in placed.values() for pod in pods if pod.running] if waiting else []
        )
        if not extension_answers(running):
            return
        served = {name for pod in running for name in self._profiles(pod)}
        bins = [
            fitting.Bin(n.name, n.labels, n.taints, n.allocatable, placed[n.name][:])
            for n in world.all(kinds.NODE)
        ]
        for pod in (pod for pod in waiting if pod.spec["schedulerName"] in served):
            verdict = (
                "PodScheduled",
                "False",
                "Unschedulable",
                f"0/{len(bins)} nodes are available",
            )
            if chosen := fitting.place(pod, bins):
                binding = {"metadata": {"name": pod.name}, "target": {"name": chosen.name}}
                world.client.send("POST", f"{pod.path}/binding", binding)
            elif conditions := with_conditions(pod, verdict):
                world.set_status(pod, {"conditions": conditions})

    def _profiles(self, pod: Pod) -> list[str]:
        if not any("kube-scheduler" in image for image in pod.images):
            return []
        mounted = filter(
            None, (dig(each, "configMap", "name") for each in pod.spec.get("volumes", []))
        )
        maps = filter(
            None, (self.world.client.find(kinds.CONFIG_MAP, n, pod.namespace) for n in mounted)
        )
        files = [
            yaml.safe_load(text) for each in maps for text in each.raw.get("data", {}).values()
        ]
        extended = (each for each in files if dig(each, "extenders"))
        return [profile["schedulerName"] for each in extended for profile in each["profiles"]]
