"""What real nodes need beyond a platform's objects, which are only sketches for the stand-ins."""

from copy import deepcopy
from pathlib import Path

from kubevet.cluster.manifests import read_yaml
from kubevet.cluster.objects import Json
from real_cluster import nvidia
from real_cluster.setup import Setup

_FILE = Path(__file__).with_name("add_ons.yaml")


def completed(objects: list[Json], setup: Setup) -> list[Json]:
    (parts,) = read_yaml(_FILE.read_bytes())
    found = [*parts["always"]]
    for manifest in deepcopy(objects):
        pod = manifest["spec"]["template"]["spec"] if manifest["kind"] == "DaemonSet" else {}
        container = pod.get("containers", [{"image": ""}])[0]
        if manifest["kind"] == "StorageClass" and "csi" in manifest["provisioner"]:
            found.append(parts["storage-driver"] | {"metadata": {"name": manifest["provisioner"]}})
        elif nvidia.PLUGIN_IMAGE in container["image"]:
            container["env"] = [*container.get("env", []), *parts["plugin-variables"]]
        elif "dcgm-exporter" in container["image"]:
            if not setup.nvidia:
                continue
            container |= parts["exporter"]
        elif nvidia.CLAIM_DRIVER_IMAGE in container["image"]:
            found += parts["claim-driver-account"]
            pod |= parts["claim-driver-pod"]
            container |= parts["claim-driver-container"]
        found.append(manifest)
    return found
