"""Which storage classes could give a new claim the data of another."""

import pytest

from kubevet.cluster import kinds
from kubevet.planning.defaults import why_volumes_are_unsafe


def why_unsafe(parameters):
    written = {"metadata": {"name": "it"}, "reclaimPolicy": "Delete", "parameters": parameters}
    return why_volumes_are_unsafe([], "it", kinds.STORAGE_CLASS(written))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("subDir", "${pvc.metadata.name}"),
        ("subdir", "shared"),
        ("pathPattern", "{{ .PVC.Name }}"),
        ("pathPattern", "${.PVC.annotations.nfs.io/storage-path}"),
        ("subPathPattern", "${.PVC.name}"),
        ("reuseAccessPoint", "true"),
        ("shareName", "uploads"),
        ("containerName", "namespace"),
        ("diskName", "disk-${pvc.metadata.name}"),
        ("anUnknownOne", "${pvc.name}"),
    ],
)
def test_a_place_that_is_not_the_runs_own_is_refused(key, value):
    assert f"the parameter {key}," in why_unsafe({"server": "files.example", key: value})


@pytest.mark.parametrize(
    "parameters",
    [
        None,
        {"type": "gp3", "encrypted": "true", "tagSpecification_1": "claim={{ .PVCName }}"},
        {"skuName": "Premium_LRS", "shareNamePrefix": "team", "tags": "a=${pvc.metadata.name}"},
        {"share": "/export", "subDir": "${pvc.metadata.namespace}/${pvc.metadata.name}"},
        {"subDir": "${pv.metadata.name}"},
        {"pathPattern": "{{ .PVName }}"},
        {"basePath": "/dynamic", "subPathPattern": "${.PV.name}", "reuseAccessPoint": "false"},
        {"fsName": "shared", "csi.storage.k8s.io/node-stage-secret-name": "${pvc.name}"},
    ],
)
def test_a_place_of_the_volumes_own_is_not(parameters):
    assert why_unsafe(parameters) == ""
