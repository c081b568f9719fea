"""What a team's own pods do once they have been admitted."""

import pytest
from sites import kubevet, own_suite

FEATURE = """
Feature: F
  Scenario: S
    When the template "it" is applied
    Then the Deployment "it" comes to have "status.readyReplicas" equal to "2" within %s
"""
DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: it}
spec:
  selector: {matchLabels: {app: it}}
  template:
    metadata: {labels: {app: it}}
    spec:
      containers: [{name: main, image: it, %s}]
"""
SECRET = """
apiVersion: v1
kind: Secret
metadata: {name: it}
stringData: {K: CANARYzq81}
---"""


@pytest.mark.long
def test_a_secret_that_a_pod_prints_is_in_no_report(tmp_path):
    prints = 'command: [sh, -c, "echo login with CANARYzq81 failed; exit 1"]'
    own_suite(tmp_path, FEATURE % "10s", templates_it=SECRET + DEPLOYMENT % prints)
    done = kubevet("run", "-Dlab.platform=k3s", cwd=tmp_path).ends(1)
    assert "login with (left out) failed" in done.only.message
    written = [each.read_text() for each in (tmp_path / "reports").rglob("*") if each.is_file()]
    assert len(written) > 5
    assert not any("CANARY" in text for text in (done.output, *written))


@pytest.mark.long
def test_pods_that_the_kubelet_rejects_are_not_replaced_without_end(tmp_path):
    gpu = "resources: {limits: {nvidia.com/gpu: 1}}"
    feature = (FEATURE % "5m").replace("    When", "    Given NVIDIA GPU machines\n    When")
    placed = "      tolerations: {{ place.tolerations }}\n      affinity: {{ place.affinity }}\n"
    own_suite(tmp_path, feature, templates_it=DEPLOYMENT % gpu + placed)
    done = kubevet("run", "-Dlab.platform=k3s", "-Dfault=gpu-dead", cwd=tmp_path).ends(1)
    assert "kubelets have rejected over 50 pods" in done.only.message
    assert "GPU is lost" in done.only.message
