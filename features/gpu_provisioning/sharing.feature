@gpu @nvidia
Feature: Shared GPUs, and several at once
  Small workloads can share a GPU, and a large one can have several.

  Rule: A shared GPU serves several pods
    They take turns, which is time-slicing, or run side by side under NVIDIA's MPS.

    @conformance.gpu_sharing
    Scenario: Two pods compute on a shared GPU
      Given machines that share their GPUs
      When more pods than it has GPUs compute on one machine
      Then that machine is ready for work and offers every NVIDIA GPU it has
      And each gets the right answer, and two of them on the same GPU

  Rule: A slice of a GPU belongs to one pod
    NVIDIA's name for cutting a GPU into slices is MIG.

    @conformance.gpu_sharing
    Scenario: Two pods get different slices of a GPU
      Given machines whose GPUs are cut into slices
      When two pods each compute on a slice of one machine
      Then each gets the right answer, on a slice of its own

  Rule: A pod can have several GPUs
    Its limit for nvidia.com/gpu is then more than one.

    Scenario: A pod that asks for two GPUs computes on both
      Given machines with several GPUs each
      When a workload asks for 2 NVIDIA GPUs and computes on each
      Then it sees that many different GPUs
      And its calculation gave the right answer on each
