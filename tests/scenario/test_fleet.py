from sites import own_suite

from kubevet.cluster import kinds
from kubevet.cluster.names import RUN

NODE = """
apiVersion: v1
kind: Node
metadata:
  name: {{ name }}
  labels: {position: {{ index ~ "-of-" ~ count }}}
{% if index == 1 %}
  finalizers: [example.com/hold]
{% endif %}
"""


def test_cleanup_takes_exactly_the_fleet_and_goes_on_past_a_node_that_stays(site, tmp_path):
    feature = """Feature: F
      @requires.synthetic-nodes
      Scenario: S
        Given 4 synthetic machines from the template "node"
        And 3 of them are labelled "rack" with "a, b" in turn
        And 1 of them are labelled "id", each with a value of its own
    """
    fixed = {
        node.uid
        for node in site.client.each(kinds.NODE, labels="eks.amazonaws.com/nodegroup=system")
    }
    done = site.run(
        "-Dtimeouts.teardown=20s", cwd=own_suite(tmp_path, feature, templates_node=NODE)
    )
    run = done.ends(1).run
    (stuck,) = site.client.each(kinds.NODE, labels=f"{RUN}={run.id}")
    assert done.only.status == "passed"
    assert f"{stuck} is still there, held by the finalizer example.com/hold." in run.leftovers
    assert (
        stuck.labels.items()
        >= {"position": "1-of-4", "rack": "b", "kubernetes.io/hostname": stuck.name}.items()
    )
    assert stuck.tainted("kubevet.dev/synthetic")
    assert fixed <= {node.uid for node in site.client.each(kinds.NODE)}
    site.client.patch(stuck, {"metadata": {"finalizers": None}})
