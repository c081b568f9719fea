@eviction
Feature: Disk limits
  A pod that writes more than it was allowed is removed before it can fill the machine's disk.

  Rule: Only the pod that outgrows its limit is evicted
    The limit is on ephemeral-storage, and a scratch folder is an emptyDir.

    @smoke
    Scenario: A pod outgrows its storage limit
      Given a neighbour is running within a storage limit of 10 MiB
      When a pod on the same machine writes 30 MiB under a storage limit of 10 MiB
      Then that pod is evicted for exceeding its storage limit
      And the neighbour keeps running

    Scenario: A pod outgrows its scratch folder
      Given a neighbour is running within a scratch folder limit of 10 MiB
      When a pod on the same machine writes 30 MiB under a scratch folder limit of 10 MiB
      Then that pod is evicted for exceeding its scratch folder limit
      And the neighbour keeps running

  Rule: A new machine has room for the software that teams really run
    That software is a container image, which is pulled onto the node's own disk.

    @slow
    Scenario: A workload with a production-size image starts
      Given machines that may be disturbed
      When a workload starts from the team's large image
      Then the workload runs
      And the workload keeps running
