@autoscaler-cleanup @read-only
Feature: The team's machines as they run
  These scenarios read the machines that are there now, and change nothing.

  Rule: The fleet comes to rest, and each idle machine has a reason

    Scenario: No empty machine outstays its delay
      The report says what keeps each machine that is empty, or less than half used.

      When every machine in the cluster is looked at
      Then none has stayed empty for longer than its pool allows

    Scenario: A machine that never joins is not kept
      When every machine in the cluster is looked at
      Then none that has failed to join is still paid for

    Scenario: No pool keeps replacing its machines
      When every pool is looked at
      Then no pool has replaced more machines in the last hour than the team allows

  Rule: A machine has room for what it was bought for

    Scenario: Every machine has room for its own services
      Such a service is a DaemonSet.

      When every machine in the cluster is looked at
      Then no service that belongs on every machine is waiting for room

    Scenario: Every machine is as large as its autoscaler thinks
      When every machine in the cluster is looked at
      Then each offers what its autoscaler reckoned with

  Rule: Room that is kept for a sudden need is really there
    That is placeholder pods of a negative priority, a CapacityBuffer, or a NodePool with replicas.

    Scenario: The spare capacity that the team pays for is there
      When the capacity that the team keeps spare is looked at
      Then all of it is there

  Rule: Work gets notice before the cloud takes a spot machine back

    Scenario: Something listens for the cloud's notice
      When the cluster's Karpenter is looked at
      Then something drains a spot machine when the cloud gives notice
