import pytest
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


@pytest.mark.long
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


@pytest.mark.long
def test_a_table_prepares_nodes_as_they_are_made(site, tmp_path):
    feature = """Feature: F
      Scenario: Prepared
        Given 6 synthetic machines with 4 CPUs each
          | machines | get          | name               | value |
          | 1        | resource     | example.com/widget | 2     |
          | 3        | label        | rack               | a, b  |
          | 1        | unique label | id                 |       |
        And 1 of them are labelled "rack" with "late" in turn
        Then they are listed
      Scenario: Too many
        Given 1 synthetic machines with 4 CPUs each
          | machines | get   | name | value |
          | 2        | label | rack | a     |
      Scenario: Misspelt
        Given 1 synthetic machines with 4 CPUs each
          | machines | get   | name | value |
          | 1        | lable | rack | a     |
    """
    steps = """from behave import then
from kubevet.scenario import sandbox
@then("they are listed")
def _(context):
    box = sandbox(context)
    for n in sorted(box.node_set.nodes(), key=lambda node: node.name):
        has = [n.labels.get("rack"), n.labels.get("id") == n.name, *map(int, n.capacity.values())]
        box.note(f"{n.name[-1]} {has[0]} {has[1]} {sorted(has[2:])[0]}")
"""
    done = site.run("--jobs=3", cwd=own_suite(tmp_path, feature, steps_list=steps)).ends(1)
    prepared, too_many, misspelt = done.run.scenarios
    assert prepared.notes == [
        *("0 None False 2", "1 a False 4", "2 b False 4"),
        *("3 a False 4", "4 None True 4", "5 late False 4"),
    ]
    assert too_many.message == "2 machines are wanted, but only 1 are left."
    assert "not 'lable'" in misspelt.message
