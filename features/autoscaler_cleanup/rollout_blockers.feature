@autoscaler-cleanup @upgrade @read-only
Feature: Machines that would block a rollout
  These scenarios read the team's own pools and machines, and change nothing.

  Rule: A rollout can start, and the last one has ended
    Karpenter calls an out-of-date machine drifted.

    Scenario: Every pool lets its machines be replaced
      When the budgets of every pool are read
      Then each pool allows its machines to be replaced at some time

    Scenario: No machine is stuck in an earlier rollout
      When every machine in the cluster is looked at
      Then none has been out of date, or on its way out, for too long

  Rule: The control plane can move on without leaving a machine behind
    Kubernetes supports a kubelet only within its version skew policy.

    Scenario: Every machine is new enough for the next Kubernetes version
      When every machine in the cluster is looked at
      Then none is too old for the next minor version of Kubernetes
