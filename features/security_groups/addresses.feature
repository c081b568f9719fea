@security-groups @aws @read-only
Feature: An address for every pod
  Security groups for pods take one of a machine's network interfaces, and so some of its addresses.
  A pod that is admitted without an address never starts. These scenarios change nothing.

  Rule: A machine admits no more pods than it has addresses for

    Scenario: Every machine has an address for each pod that it admits
      When every machine in the cluster is looked at
      Then each has a network address for every pod that it would admit

  Rule: Pods that have a network of their own are really in it
    That is the CNI's custom networking, and an ENIConfig names the subnet and the security groups.

    @cloud
    Scenario: Every machine's interfaces for pods are in the pods' network
      Given the cloud's own records can be read
      When every machine is looked up in the cloud
      Then the interfaces that carry its pods have the subnet and the groups that are meant for them
