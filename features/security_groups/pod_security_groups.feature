@security-groups @aws
Feature: Security groups for pods
  A policy gives chosen pods a network interface of their own, guarded by the policy's
  security groups. Every other pod shares its machine's interface and groups.

  Background:
    Given pods can have security groups of their own

  Rule: A policy gives its groups to the pods it selects, and to no others
    A policy is a SecurityGroupPolicy, and a security group is AWS's firewall.

    @smoke
    Scenario: A selected pod gets the policy's groups
      Given machines for ordinary workloads
      And a policy gives the security groups to the "payments" pods
      When a "payments" pod and a "website" pod start
      Then each "payments" pod has its own interface, with exactly those groups
      And the "website" pod has no interface of its own

    Scenario: A policy selects pods by their service account
      Given machines for ordinary workloads
      And a policy gives the security groups to the "payments" service account
      When a "worker" pod with the "payments" service account and a "website" pod start
      Then each "worker" pod has its own interface, with exactly those groups
      And the "website" pod has no interface of its own

    Scenario: Two policies add up
      Given machines for ordinary workloads
      And two policies each give some of the security groups to the "payments" pods
      When a "payments" pod starts
      Then each "payments" pod has its own interface, with exactly those groups

    Scenario: A policy does not reach into another namespace
      Given machines for ordinary workloads
      And a policy gives the security groups to the "payments" pods
      When a "payments" pod starts in another namespace
      Then the "payments" pod has no interface of its own

    Scenario: A pod that is older than the policy gets the groups only when it is replaced
      Given machines for ordinary workloads
      And a "payments" pod is running
      When a policy gives the security groups to the "payments" pods
      Then the "payments" pod stays as it is
      When the "payments" pod is replaced
      Then each "payments" pod has its own interface, with exactly those groups

    Scenario: A group that is added to a policy reaches the next pod
      Given machines for ordinary workloads
      And a policy gives one of the security groups to the "payments" pods
      And a "payments" pod is running
      When the other security groups are added to that policy
      And the "payments" pod is replaced
      Then each "payments" pod has its own interface, with exactly those groups

  Rule: Pods with their own groups work, even on a machine that has only just started
    Such a node must first offer the extended resource vpc.amazonaws.com/pod-eni.

    Scenario: Many selected pods start on a cold machine
      A fault that strikes one pod in five shows in 14 pods 95 times in 100.

      Given machines for ordinary workloads
      And a policy gives the security groups to the "payments" pods
      When 14 "payments" pods start, to serve requests and look up a name
      Then each "payments" pod has its own interface, with exactly those groups
      And each "payments" pod answers its health check and resolves names

    Scenario: A cheaper machine that cannot give pods an interface is passed over
      Given an empty pool of burstable or regular machines
      And a policy gives the security groups to the "payments" pods
      When a "payments" pod starts
      Then each "payments" pod has its own interface, with exactly those groups
      And its machine is not a burstable one

    Scenario: A deleted pod frees its interface for the next
      Given machines for ordinary workloads
      And a policy gives the security groups to the "payments" pods
      And "payments" pods hold every interface of one machine
      When one of the "payments" pods is deleted
      Then each "payments" pod has its own interface, with exactly those groups

    Scenario: A finished job frees its interface for the next pod
      Given machines for ordinary workloads
      And a policy gives the security groups to the "batch" pods
      And a policy gives the security groups to the "payments" pods
      And "batch" jobs have used every interface of one machine, and have finished
      When a "payments" pod starts on that machine
      Then each "payments" pod has its own interface, with exactly those groups

  Rule: The groups decide what a pod can reach, and what can reach it
    That is its egress and its ingress. A pod without the groups serves as the control.

    Scenario: Only the selected pod reaches a guarded service
      Given machines for ordinary workloads
      And a policy gives the security groups to the "payments" pods
      When a "payments" pod and a "website" pod try to reach the guarded service
      Then the "payments" pod is connected
      And the "website" pod is blocked

    Scenario: Nothing reaches a pod whose group admits nothing
      Given machines for ordinary workloads
      And a policy gives the group that admits nothing to the "vault" pods
      And a "vault" pod and a "website" pod are serving on one machine
      When a pod on another machine tries to reach the "vault" pod and the "website" pod
      Then it reaches only the one without that group

    Scenario: Traffic that the groups allow gets into a pod
      Given machines for ordinary workloads
      And a policy gives the machines' own security groups to the "payments" pods
      And a "payments" pod and a "website" pod are serving on one machine
      When a pod with those groups and one without call the "payments" and "website" pods from elsewhere
      Then both reach the one with those groups

  Rule: No user can give a pod another pod's interface
    The annotation vpc.amazonaws.com/pod-eni names the interface. An EKS webhook refuses writes to it.

    Scenario: The record of a pod's interface cannot be forged
      Given machines for ordinary workloads
      And a policy gives the security groups to the "payments" pods
      When a "payments" pod starts
      Then the "payments" pod runs on an interface of its own
      And the record of the "payments" pod's interface cannot be changed, removed or copied

  Rule: A pod keeps its groups through an upgrade
    The new image is the one that the settings name, and otherwise the same.

    @upgrade @slow
    Scenario: A selected pod has its groups on the new machine
      Given machines that can be upgraded
      And a policy gives the security groups to the "payments" pods
      And a "payments" pod is running
      When the upgrade is rolled out
      Then the workload comes back on a new machine
      And each "payments" pod has its own interface, with exactly those groups
