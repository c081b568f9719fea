@autoscaler-cleanup @advisor @requires.synthetic-nodes
Feature: Advice on a pool's capacity
  kubevet advises the size at which a pool is 70% used.
  These scenarios judge that advice, on made-up machines, and say nothing about the cluster.

  Background:
    Given 10 synthetic machines with 10 CPUs each

  Rule: The advice changes only when it would differ by a tenth or more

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

    Scenario Outline: A pod that waits for <what> brings the advice to <advised> machines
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

    Scenario: A half-used pool had 11 machines before
      When pods take 50% of their CPUs
      Then the advice is 8 machines
      But the advice is 10 machines if the pool had 11 before
