"""The real Helm, which `.ci/report-tools` installs."""

import json
import os
import subprocess
import tempfile

import pytest
import yaml
from sites import ROOT

HELM = ROOT / "build/report-tools/helm"
CHART = ROOT / "deploy/chart"
IMAGE = "registry.lab.invalid/kubevet:1"
NAMESPACE = "acceptance"
"""It differs from the namespace in deploy/rbac.yaml."""


def helm(*words, kubeconfig=os.devnull, **values):
    if not HELM.exists():
        pytest.skip("helm is not installed; run .ci/report-tools")
    given = [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]
    command = [HELM, *words, f"--namespace={NAMESPACE}", f"--kubeconfig={kubeconfig}", *given]
    with tempfile.TemporaryDirectory() as home:
        return subprocess.run(command, env={"HOME": home}, capture_output=True, text=True)


def install(kubeconfig, *words, image=IMAGE, **values):
    words = ("upgrade", "--install", "--create-namespace", "kubevet", CHART, *words)
    return helm(*words, kubeconfig=kubeconfig, image=image, **values)


def rendered(*words, **values):
    done = helm("template", "kubevet", CHART, *words, image=IMAGE, **values)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each]


def only(documents, kind, name):
    (found,) = (d for d in documents if (d["kind"], d["metadata"]["name"]) == (kind, name))
    return found
