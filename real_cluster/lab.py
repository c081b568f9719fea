"""A lab with real nodes, in a network namespace of its own."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from kubevet.cluster import kinds
from kubevet.lab import platforms
from kubevet.lab.binaries import binaries
from kubevet.lab.components import ABOUT
from kubevet.lab.lab import Lab
from kubevet.settings import schema
from real_cluster import faults, host, host_gpus, network, parts, setup
from real_cluster.keeper import kept_place
from real_cluster.programs import node_programs

# Nothing but the lab is in this network, so the server may listen on every address.
API_FLAGS = (
    "--bind-address=0.0.0.0",
    f"--advertise-address={network.ROUTER}",
    "--endpoint-reconciler-type=master-count",
)
# Real containers take longer to start, to end and to be reported than the stand-in's do.
WINDOWS = {"quiet": "5s", "consolidation": "10s", "expiry": "45s", "grace": "10s"}


class RealLab(Lab):
    """A lab with real nodes. The thread that makes it is in the lab's network until `close`."""

    program = ("python", "-m", "real_cluster")
    stand_ins = "real_cluster.simulate"

    def __init__(
        self,
        options: schema.Lab,
        fault_names: Sequence[str] = (),
        without: Sequence[str] = (),
        crds: Path | None = None,
        gpu_runtime: setup.GpuRuntime | None = None,
        layouts: Mapping[str, Path] | None = None,
    ) -> None:
        """With `gpu_runtime`, the lab has one node, which has this host's GPUs.

        `layouts` has real images by their names, each as a folder in the OCI layout.
        """
        host.check()
        nvidia = setup.nvidia_programs(for_host_gpus=bool(gpu_runtime))
        if faults.NEED_OUR_PLUGIN & {*fault_names}:
            nvidia = None
        enforcer = setup.policy_enforcer()
        faults.check(fault_names, with_nvidia=bool(nvidia))
        if gpu_runtime:
            host_gpus.check()
            without = [c for c in platforms.named(options.platform).components if c != "kubelet"]
        elif not nvidia:
            without = [*without, "claim-driver"]
        # These need the host's network.
        binaries(options.version, options.binaries, options.mirror)
        programs = node_programs(options.version)
        with ExitStack() as undo:
            folder, cgroups = undo.enter_context(kept_place())
            undo.enter_context(host.private_network())
            network.start_router(programs)
            self.setup = setup.Setup(
                programs=programs,
                folder=folder,
                cgroups=cgroups,
                most_machines=host.MOST_MACHINES,
                nvidia=nvidia,
                enforcer=enforcer,
                host_gpus=gpu_runtime,
                layouts=dict(layouts or {}),
            )
            super().__init__(options, fault_names, without, crds)
            self._undo = undo.pop_all()
        self.write(setup.FILE, self.setup.model_dump_json())

    def boot(self, *api_flags: str, settled: bool = True) -> None:
        """Always wait for the lab to settle, since no name resolves until CoreDNS runs."""
        super().boot(*API_FLAGS, *api_flags, settled=True)
        nodes = list(self.client.each(kinds.NODE))
        self._declare("real", parts.real(self.setup, self._components))
        self._declare("simulated", parts.simulated(self.setup, self._components, nodes))

    def add_parts(self, *, real: Sequence[str], simulated: Sequence[str] = ()) -> None:
        """Declare more parts to the reports, as when a real controller replaces a stand-in."""
        about = self.client.request("GET", kinds.CONFIG_MAP.path(ABOUT[1], ABOUT[0]))["data"]
        for key, more in (("real", real), ("simulated", simulated)):
            self._declare(key, [*json.loads(about[key]), *more])

    def _declare(self, key: str, listed: Sequence[str]) -> None:
        about = self.client.find(kinds.CONFIG_MAP, *ABOUT)
        assert about
        self.client.patch(about, {"data": {key: json.dumps(listed)}})

    @property
    def settings(self) -> dict[str, object]:
        settings = super().settings | {"hold": WINDOWS}
        # No image here has a program for these accelerators.
        for name in settings.keys() & {"neuron", "amd", "gaudi", "efa"}:
            settings[name] = {k: v for k, v in settings[name].items() if k != "image"}
        return settings

    def close(self) -> None:
        with self._undo:
            super().close()
