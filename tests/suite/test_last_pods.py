"""A manifest's pod keeps its fence until it has stopped."""

import pytest
from sites import new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import RUN
from kubevet.scenario import fence

FEATURE = """
Feature: Ours
  Scenario: It runs
    When the manifest "web.yaml" is started as the workload
    Then the workload runs
"""
WEB = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: web}]}
"""


@pytest.mark.long
def test_the_namespace_goes_only_after_its_fenced_pods_before_kubernetes_1_33(tmp_path):
    with new_site(platform="k3s", version="1.32") as site:
        pods = Informer(site.client, kinds.POD, labels=fence.LABEL)
        namespaces = Informer(site.client, kinds.NAMESPACE, labels=RUN)
        (own_suite(tmp_path, FEATURE) / "web.yaml").write_text(WEB)
        run = site.run(cwd=tmp_path).passes().run
        stopped = max(pod.version for pod, is_gone in pods.history() if is_gone)
        assert min(each.version for each, _ in namespaces.history() if each.terminating) > stopped
        assert site.left_by(run.id) == []
        pods.stop(), namespaces.stop()
