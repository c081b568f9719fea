@eviction @read-only
Feature: Eviction thresholds
  A machine protects itself only if it has been told when to start evicting.
  These scenarios read that configuration from one machine of each kind, and change nothing.

  Rule: Every kind of machine is set to protect itself
    Those are the kubelet's evictionHard and evictionSoft thresholds.

    Scenario: Memory and disk both have a hard threshold
      When the configuration of each kind of machine is read
      Then each has a hard threshold for memory and for disk

    Scenario: A soft threshold gives its warning before the hard one strikes
      When the configuration of each kind of machine is read
      Then each soft threshold is reached before its hard one
