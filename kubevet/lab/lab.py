"""A whole lab: the control plane, its definitions, and the stand-ins' process."""

import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json
from kubevet.lab import components, faults, platforms
from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import ControlPlane
from kubevet.lab.definitions import definitions, established
from kubevet.lab.standins.decisions import decision
from kubevet.settings import schema


class Lab(ControlPlane):
    """The constructor checks the input; `boot` starts the lab."""

    program: tuple[str, ...] = ("kubevet",)
    stand_ins = "kubevet.lab.simulate"
    """The module that runs the stand-ins."""

    def __init__(
        self,
        options: schema.Lab,
        fault_names: Sequence[str] = (),
        without: Sequence[str] = (),
        crds: Path | None = None,
    ) -> None:
        self._options = options
        self._faults = faults.named(fault_names)
        self._platform = platforms.named(options.platform)
        self._components = [
            c for c in components.running(without) if c in self._platform.components
        ]
        self._definitions = definitions(self._platform.kinds, crds)
        super().__init__(binaries(options.version, options.binaries, options.mirror))

    def boot(self, *api_flags: str, settled: bool = False) -> None:
        """With `settled`, also wait until the lab's own workloads have stopped changing."""
        apis = [f"--runtime-config={each.api_on}=true" for each in self._faults if each.api_on]
        self.start_api(*api_flags, *apis)
        orders = [
            self._platform.name,
            self._components,
            [each.name for each in self._faults],
            self._options.launch_delay,
        ]
        command = [sys.executable, "-m", self.stand_ins, json.dumps(orders)]
        package_home = str(Path(__file__).resolve().parents[2])
        self.spawn("stand-ins", command, {"PYTHONPATH": ":".join([package_home, *sys.path[1:]])})
        # The server answers a second before it is ready, which is time enough to fill it.
        for name in ("default", "kube-system"):
            answers = partial(self.client.send, "GET", kinds.NAMESPACE.path(None, name), patience=0)
            self.wait(answers, "API server")
        self._start_scheduler()
        # Create the CRDs first, or the garbage collector takes half a minute to learn of them.
        for definition in self._definitions:
            self.client.create(definition)
        for definition in self._definitions:
            self.wait(partial(established, self.client, definition["metadata"]["name"]), "kinds")
        self.write("defined", "")
        self.wait_for_api()
        off = [f"-{fault.controller_off}" for fault in self._faults if fault.controller_off]
        self.start("kube-controller-manager", f"--controllers={','.join(['*', *off])}")
        # Discovery must find the nodes that a platform's own workloads launch or equip.
        needed = self._platform.must_settle or any(each.must_settle for each in self._faults)
        stage = "settled" if settled or needed else "seeded"
        self.wait((self.folder / stage).exists, "stand-ins")
        self.client.contact()

    def _start_scheduler(self) -> None:
        off = [{"name": fault.plugin_off} for fault in self._faults if fault.plugin_off]
        self.write(
            "scheduler.json",
            {
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
                "clientConnection": {"kubeconfig": "kubeconfig"},
                "profiles": [{"plugins": {"multiPoint": {"disabled": off}}}],
            },
        )
        self.start("kube-scheduler", "--config=scheduler.json")

    @property
    def settings(self) -> Json:
        settings = self._platform.settings(self._options.launch_delay)
        added = [section for fault in self._faults for section in fault.settings.items()]
        for section, values in added:
            settings[section] = settings.get(section, {}) | values
        return settings


@decision
def new_lab(
    options: schema.Lab,
    fault_names: Sequence[str] = (),
    without: Sequence[str] = (),
    crds: Path | None = None,
) -> Lab:
    """The lab that a command starts. `make run-real` puts one with real kubelets in its place."""
    return Lab(options, fault_names, without, crds)
