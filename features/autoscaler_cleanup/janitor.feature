@autoscaler-cleanup @janitor
Feature: Stuck pods and forgotten volume claims are cleared away
  Where the cluster has a cleanup controller of its own, these scenarios judge that.
  Otherwise they judge kubevet's janitor, and say nothing about the cluster.

  Rule: A stateful pod that waits for a missing claim is made anew
    A claim is a pod's request for a disk, a PersistentVolumeClaim. The pod is a StatefulSet's.

    Scenario: One pod waits for a missing claim, another for a machine
      Two pods cannot start. The first one's disk request was deleted, and only remaking the pod
      brings a new one. The second just needs a machine, so remaking it would not help.
      The cleanup must tell them apart.

      Given a stateful pod is stuck because its volume claim is missing
      And another pod waits for a machine that does not exist
      When the cleanup runs
      Then the stuck pod is made anew
      And the other pod is left alone

  Rule: A claim that nothing has used for a while is deleted
    That is a PersistentVolumeClaim that no pod mounts. Its disk costs money meanwhile.

    Scenario: One claim falls out of use, another stays in use
      Given two pods are running, each with a claim that the cleanup looks after
      And the cleanup runs
      When one of the two pods is removed
      Then its claim is deleted, but not before the delay has passed
      And the claim that is in use is left alone
