@security-groups @cloud @aws
Feature: A pod's interface in the cloud
  A pod has its groups when the cloud says so. These scenarios only read the cloud's records.

  Background:
    Given the cloud's own records can be read
    And pods can have security groups of their own
    And machines for ordinary workloads
    And a policy gives the security groups to the "payments" pods

  Rule: The interface is what the policy asked for, and lasts as long as its pod
    A policy is a SecurityGroupPolicy, and AWS calls a pod's own interface a branch ENI.

    Scenario: The cloud shows the policy's groups on a selected pod's interface
      When a "payments" pod starts
      Then the "payments" pod runs on an interface of its own
      And the cloud gives the "payments" pod's interface exactly those groups, and the pod's address

    Scenario: A deleted pod's interface is gone from the cloud
      Given a "payments" pod is running
      And the cloud has the interface of the "payments" pod
      When the "payments" pod is removed
      Then the cloud no longer has that interface
