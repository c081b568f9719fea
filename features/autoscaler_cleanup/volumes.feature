@autoscaler-cleanup
Feature: Volumes follow their workload
  A volume that is no longer needed is deleted, all the way down.
  One that is still needed keeps its data.

  Rule: Scaling down removes the volumes of the removed replicas only
    That is a StatefulSet's persistentVolumeClaimRetentionPolicy.

    Scenario: A stateful workload shrinks from 3 replicas to 1
      Given a stateful workload is running with 3 replicas
      When it is scaled down to 1 replica
      Then the volumes of the removed replicas are gone
      And the remaining replica keeps its volume

  Rule: A stateful pod survives the loss of its volume or its machine
    A stateful pod is a StatefulSet's, and its volume is a PersistentVolume.

    Scenario: A pod whose volume was deleted comes back with a new one
      Given a stateful workload is running with 1 replica
      When its volume claim and its pod are deleted
      Then the pod comes back with a new volume
      And the old volume is gone

    Scenario: A pod moves to another machine with its data
      Given machines that may be disturbed
      And a stateful workload is running with 1 replica
      When its machine is retired
      Then the pod comes back on another machine in good time, with its data
