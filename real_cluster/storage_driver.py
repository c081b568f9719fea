"""The node's half of a CSI driver. A volume is a folder, which any machine can mount.

The messages have those fields of container-storage-interface/spec 1.9, csi.proto, and of
k8s.io/kubelet 1.34, pkg/apis/pluginregistration/v1/api.proto, that it uses.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Annotated

from grpclib import GRPCError, Status
from pure_protobuf.annotations import Field
from pure_protobuf.message import BaseMessage

from kubevet.errors import KubevetError
from kubevet.lab.catalog import VOLUME_LIMIT
from kubevet.lab.standins.decisions import decision
from real_cluster import rpc
from real_cluster.machine import Machine

# A new volume is root's and has mode 755, as a new ext4 file system does.
_PUBLISH = 'mkdir -p "$1" "$2" && { mountpoint -q "$2" || mount --bind "$1" "$2"; }'
_UNPUBLISH = '{ ! mountpoint -q "$1" || umount "$1"; } && { [ ! -e "$1" ] || rmdir "$1"; }'


@dataclass
class PluginInfo(BaseMessage):
    type: Annotated[str, Field(1)] = ""
    name: Annotated[str, Field(2)] = ""
    supported_versions: Annotated[list[str], Field(4)] = field(default_factory=list)


@dataclass
class NodeInfo(BaseMessage):
    node_id: Annotated[str, Field(1)] = ""
    max_volumes_per_node: Annotated[int, Field(2)] = 0


@dataclass
class PublishRequest(BaseMessage):
    volume_id: Annotated[str, Field(1)] = ""
    target_path: Annotated[str, Field(4)] = ""


@dataclass
class UnpublishRequest(BaseMessage):
    target_path: Annotated[str, Field(2)] = ""


@decision
def folder_of(volume_id: str) -> str:
    return PurePath(volume_id).name


def serve(machine: Machine, driver: str) -> Callable[[], None]:
    """Serve the driver where the kubelet finds it. Returns a function that stops the driver."""

    def run(script: str, *arguments: str) -> rpc.Empty:
        try:
            machine.run("sh", "-c", script, "sh", *arguments)
        except KubevetError as error:
            raise GRPCError(Status.INTERNAL, str(error)) from None
        return rpc.Empty()

    def publish(request: PublishRequest) -> rpc.Empty:
        return run(_PUBLISH, f"/mnt/volumes/{folder_of(request.volume_id)}", request.target_path)

    def unpublish(request: UnpublishRequest) -> rpc.Empty:
        return run(_UNPUBLISH, request.target_path)

    registration, node = "/pluginregistration.Registration", "/csi.v1.Node"
    methods = {
        f"{registration}/GetInfo": rpc.constant(PluginInfo("CSIPlugin", driver, ["1.0.0"])),
        f"{registration}/NotifyRegistrationStatus": rpc.constant(rpc.Empty()),
        f"{node}/NodeGetInfo": rpc.constant(NodeInfo(machine.node.name, VOLUME_LIMIT)),
        f"{node}/NodeGetCapabilities": rpc.constant(rpc.Empty()),
        f"{node}/NodePublishVolume": rpc.unary(publish, PublishRequest),
        f"{node}/NodeUnpublishVolume": rpc.unary(unpublish, UnpublishRequest),
    }
    return rpc.serve(machine.root / "var/lib/kubelet/plugins_registry/volumes.sock", methods)
