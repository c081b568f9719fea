@autoscaler-cleanup @upgrade
Feature: Rehearsing an upgrade
  Before the team touches its own pools, machines like theirs are replaced under load:
  onto the new image if the settings name one, and otherwise onto the same.

  Rule: Replacing a machine causes no outage
    Karpenter calls an out-of-date machine drifted. A node group's machine is drained instead.

    @slow @rehearsal @each.rolled-pool
    Scenario Outline: A service stays up while <a machine> is replaced
      Given <machines> that can be upgraded
      And a workload is running with 2 replicas
      And its budget demands 1 available replica
      When the upgrade is rolled out
      Then a new machine is ready before the old one is drained
      And the workload comes back on a new machine
      And it never had fewer than 1 available replica

      Examples: With a candidate, the cluster supplies a row for each pool that would be rolled
        | a machine   | machines |
        | its machine | machines |

    @slow
    Scenario: Replacing a machine loses no request
      Given machines that can be upgraded
      And a service is running with 2 replicas
      And its budget demands 1 available replica
      And a client keeps calling the workload
      When the upgrade is rolled out
      Then the workload comes back on a new machine
      And no request was lost

    @slow
    Scenario: A stateful pod comes through an upgrade with its data
      Given machines that can be upgraded
      And a stateful workload is running with 1 replica
      When the upgrade is rolled out
      Then a new machine is ready before the old one is drained
      And the pod comes back on another machine in good time, with its data

    @slow
    Scenario: A machine stays while its replacement fails to start
      Given machines that can be upgraded
      And a workload is running with 1 replica
      When an upgrade is rolled out whose machines never finish starting
      Then the old machine is kept, and its pods are left alone

  Rule: The pool's owner sets the pace
    With a disruption budget on the NodePool.

    @slow
    Scenario: A budget of one replaces three machines one at a time
      Given machines that can be upgraded
      And the pool may replace 1 machine at a time
      And a workload is running with 1 replica on each of 3 machines
      When the upgrade is rolled out
      Then no more than 1 machine is replaced at a time
      And the workload comes back on a new machine

    @slow
    Scenario: A budget of none holds a rollout until it is lifted
      Given machines that can be upgraded
      And the pool may replace no machine
      And a workload is running with 1 replica
      When the upgrade is rolled out
      Then the machines are marked as out of date, and kept
      When the pool may replace machines again
      Then the workload comes back on a new machine

    @slow
    Scenario: A scheduled freeze holds a rollout only during its hours
      Given machines that can be upgraded
      And the pool has a daily freeze, which is on at this hour
      And a workload is running with 1 replica
      When the upgrade is rolled out
      Then the machines are marked as out of date, and kept
      When the freeze is moved to other hours
      Then the workload comes back on a new machine

  Rule: A rollout comes to an end
    No new NodeClaim is marked as Drifted in its turn.

    @slow
    Scenario: The old machines go, and the new ones stay
      Given machines that can be upgraded
      And a workload is running with 1 replica
      When the upgrade is rolled out
      Then the workload comes back on a new machine
      And the old machines are gone
      And the new machines stay
