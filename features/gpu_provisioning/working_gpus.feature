@gpu @nvidia
Feature: GPUs that work
  A running workload is not proof enough. The GPU must compute,
  belong to one workload at a time, and stay with it.

  Rule: The GPU computes
    A Job runs NVIDIA's CUDA sample on it.

    Scenario: A calculation on the GPU gives the right answer
      Given NVIDIA GPU machines
      When a job adds two vectors on the GPU
      Then the job completes and reports the right answer

    @aws @each.gpu-family
    Scenario Outline: The <family> family of machines computes
      Drivers break one family at a time, so each gets a fresh machine.
      The families of the team's own pools replace this list, as does the gpu.families setting.

      Given an empty pool of NVIDIA GPU machines of the <family> family
      When a job adds two vectors on the GPU
      Then the job completes and reports the right answer
      And that machine is ready for work and offers every NVIDIA GPU it has

      Examples:
        | family |
        | g4dn   |
        | g5     |

  Rule: A GPU belongs to the workload that asked for it
    The device plugin hands it out, and the container runtime hides it from other containers.

    @conformance.secure_accelerator_access
    Scenario: Two pods never share one GPU
      This is not promised where the machines share their GPUs on purpose.

      Given NVIDIA GPU machines
      And a workload is running on 1 NVIDIA GPU
      When a second pod asks for a GPU on the same machine
      Then it gets another GPU or has to wait

    @conformance.secure_accelerator_access
    Scenario: A pod that asks for no GPU sees none
      Given NVIDIA GPU machines
      And a workload is running on 1 NVIDIA GPU
      When a pod with GPU software starts on the same machine without asking for a GPU
      Then that pod sees no GPU

    @conformance.secure_accelerator_access
    Scenario: A container that asks for no GPU sees none
      Given NVIDIA GPU machines
      When a workload asks for 1 NVIDIA GPU in only one of its containers
      Then the workload runs
      And it sees what it asked for
      And its other container sees no GPU

    Scenario: A workload keeps its GPU
      Given NVIDIA GPU machines
      When a workload asks for 1 NVIDIA GPU and keeps checking on it
      Then the workload runs
      And the workload keeps running

    @slow
    Scenario: A workload keeps its GPU when the device plugin restarts
      Given NVIDIA GPU machines whose device plugin may be restarted
      When a workload asks for 1 NVIDIA GPU and keeps checking on it
      And the device plugin on its machine is restarted
      Then the workload keeps running
      And that machine is ready for work and offers every NVIDIA GPU it has

  Rule: A new GPU machine is a healthy one
    A background service is a DaemonSet.

    Scenario: The background services on a GPU machine start
      Given NVIDIA GPU machines
      When a workload asks for 1 NVIDIA GPU
      Then the workload runs
      And every background service on its machine is ready

  Rule: So is every GPU machine that the cluster already has
    A machine has finished starting once its start-up taints are gone.

    @read-only
    Scenario: Every GPU machine is healthy
      When every GPU machine in the cluster is looked at
      Then each is ready, has finished starting, and offers all its GPUs like the others of its group

    @disruptive
    Scenario: A calculation succeeds on each GPU machine
      Given every GPU machine that the cluster has
      When a pod on each of them adds two vectors on a free GPU
      Then each of those calculations gives the right answer

  Rule: A machine whose GPU has failed is not kept
    Its monitor sets a node condition, and Karpenter's node repair acts on that.

    @upgrade @slow
    Scenario: A machine with a failed GPU is replaced
      Given an empty pool of NVIDIA GPU machines
      And a workload is running on 1 NVIDIA GPU
      When its machine reports that its GPU has failed
      Then that machine is taken away for repair
      And the workload runs on another machine

  Rule: GPUs still work after an upgrade
    The new image is the one that the settings name, and otherwise the same.

    @upgrade @slow @rehearsal @each.rolled-gpu-pool
    Scenario Outline: A GPU workload comes through <an upgrade> and computes
      Given NVIDIA GPU <machines> that can be upgraded
      And a workload is computing on 1 NVIDIA GPU
      When the upgrade is rolled out
      Then a new machine is ready before the old one is drained
      And the workload comes back on a new machine
      And it sees what it asked for
      And its calculation gave the right answer

      Examples: With a candidate, the cluster supplies a row for each pool and family
        | an upgrade | machines |
        | an upgrade | machines |
