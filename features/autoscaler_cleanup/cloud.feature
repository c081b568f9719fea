@autoscaler-cleanup @cloud @aws
Feature: What is given back is gone from the cloud
  The bill stops when the cloud says so, and not when Kubernetes forgets.
  These scenarios only read the cloud's records.

  Background:
    Given the cloud's own records can be read

  Rule: What Kubernetes gives back, the cloud removes
    A machine is a Node, and on AWS an EC2 instance. A volume is a PersistentVolume, and an EBS disk.

    Scenario: A machine that is given back is terminated, with its interfaces and root disk
      Given machines that are given back once they are empty
      And a workload is running with 1 replica
      And the cloud has its machine, with interfaces and a root disk
      When the workload is removed
      Then its machine is given back
      And the cloud no longer has the machine, its interfaces or its root disk

    Scenario: A deleted volume's disk is gone from the cloud
      Given a stateful workload is running with 1 replica
      And the cloud has its volume's disk
      When it is scaled down to 0 replicas
      Then the volumes of the removed replicas are gone
      And the cloud no longer has that disk

  Rule: The cloud's record of a machine agrees with the cluster's
    Pods are placed by a node's labels, and costs are booked by the tags in its node class.

    Scenario: A new machine and its disks carry the team's tags
      Given machines for ordinary workloads
      And a workload is running with 1 replica
      And the cloud has its machine, with interfaces and a root disk
      Then that machine and its disks carry the tags of its node class

    @read-only
    Scenario: Every machine is where its labels say
      When every machine is looked up in the cloud
      Then each is of the type, and in the zone and placement group, that its labels say

    @read-only
    Scenario: No machine is listed that the cloud has stopped
      When every machine is looked up in the cloud
      Then none is still listed long after the cloud has stopped it

  Rule: Nothing has been left behind before
    An orphan has the cluster's tags, but no Node or PersistentVolume.
    One that the cloud's own cleanup may yet remove does not count.

    @read-only
    Scenario: The cluster has no orphans in the cloud
      When the cloud is searched for what has the cluster's tags
      Then none of it is an instance, a detached interface or a disk that Kubernetes has forgotten
