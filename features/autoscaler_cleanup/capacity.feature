@autoscaler-cleanup @advisor
Feature: Advice on a pool's capacity
  `kubevet capacity` says how many machines a pool should have: so many that it is 70% used.
  These scenarios judge that advice, on made-up machines, and say nothing about the cluster.

  Background:
    Given 10 synthetic machines with 10 CPUs each

  Rule: The advice changes only when it would differ by a tenth or more
    A pool's use is the sum of its pods' resource requests, against its nodes' allocatable CPUs.

    Scenario Outline: A pool that is <used>% used should have <advised> machines
      When pods take <used>% of their CPUs
      Then the advice is <advised> machines

      Examples: Either side of the margin
        | used | advised |
        | 62   | 9       |
        | 64   | 10      |
        | 76   | 10      |
        | 78   | 12      |

  Rule: Only pods that are short of resources count as demand, and they count double
    A pod that waits is Pending. One that is short of resources is also Unschedulable.

    Scenario Outline: A pod that waits for <what> brings the advice to <advised> machines
      Ten machines are just right, and then one more pod has to wait. If it waits because they are
      full, more machines would help, so more are advised. If it waits for a disk that does not
      exist (a volume claim), they would not, and the advice stays at ten.

      Given pods take 70% of their CPUs
      When a job that needs 7 CPUs waits for <what>
      Then the job's pod is reported as <report>
      And the advice is <advised> machines

      Examples:
        | what            | report                     | advised |
        | room            | short of resources         | 12      |
        | a missing claim | pending for another reason | 10      |

    Scenario: A job that waits for room has not failed
      Given pods take 70% of their CPUs
      When a job that needs 7 CPUs waits for room
      Then the job is reported as "waiting for node scaling"

  Rule: A pool that has just lost machines is not shrunk further
    Its nodes' pods may still be moving, so its use is not yet what it will be.

    Scenario: A half-used pool had 11 machines before
      Ten machines that are half used could be eight. But if there were eleven at the last look,
      one has only just gone, and the advice is to stay at ten for now.

      When pods take 50% of their CPUs
      Then the advice is 8 machines
      But the advice is 10 machines if the pool had 11 before
