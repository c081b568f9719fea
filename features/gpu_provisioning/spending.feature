@gpu @nvidia @requires.karpenter
Feature: No needless GPU machines
  GPU machines are expensive, so the cluster launches none that it cannot or may not use.

  Rule: A request that no machine can meet costs nothing

    Scenario: A workload asks for more GPUs than any machine has
      Given an empty pool of NVIDIA GPU machines
      When a workload asks for more GPUs than any machine has
      Then that workload is left waiting
      And the pool launches no machine

  Rule: A pool stays within its limit

    @machines.2
    Scenario: A second workload would exceed the pool's limit
      Given an empty pool that is limited to 1 NVIDIA GPU
      And a workload is running on 1 NVIDIA GPU
      When another workload asks for 1 NVIDIA GPU
      Then that workload is left waiting
      And the pool launches no more than 1 machine
