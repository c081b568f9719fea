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

  Rule: A machine takes as many volumes as it says, and no more
    Its storage driver declares that limit in a CSINode.

    @slow
    Scenario: A machine that is full of volumes leaves the next to another
      Given a new machine that may be filled with volumes, where a pod has one
      When another pod there takes as many volumes as the machine still admits
      Then that pod runs with all its volumes
      And a further pod with a volume runs on another machine
