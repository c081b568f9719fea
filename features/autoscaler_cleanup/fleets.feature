@autoscaler-cleanup
Feature: Scheduling across a fleet
  Made-up machines show how the cluster places work at a size that would be costly to launch.

  Rule: Work goes to the machines that can serve it
    What a machine has is an extended resource, and kube-scheduler does the placing.

    Scenario: A few of many machines have what a workload needs
      Given 30 synthetic machines with 4 CPUs each
      And 3 of them offer 1 "example.com/widget"
      When 3 pods each ask for 1 "example.com/widget"
      Then each pod is placed on a machine of its own that offers "example.com/widget"
