@preview
Feature: A change to the pools, before it is merged
  The team's own autoscaler is asked what it would make of the proposed pools and classes.
  No machine is launched, and nothing of the team's is changed.

  Rule: The change can be applied, and machines can still be had

    Scenario: The cluster accepts the change
      When the proposed change is tried without being stored
      Then the cluster accepts each pool and class

    Scenario: Each changed pool and class could launch a machine
      A class must find an image, a subnet and a security group.

      When the autoscaler is asked about the proposed change
      Then each changed pool and class could launch a machine

  Rule: The change strands no workload

    Scenario: Every running workload still has a place after the change
      When the autoscaler is asked about the proposed change
      Then every running workload would still have a place

  Rule: The rollout is no larger than the team expects, and can come to an end

    Scenario: Nothing would block the rollout of the change
      When the autoscaler is asked about the proposed change
      Then nothing would block the replacement of its machines

    Scenario: The change replaces no more machines than the team allows
      When the autoscaler is asked about the proposed change
      Then it replaces no more machines than the team allows
