@gpu @nvidia @dra
Feature: GPUs by claim
  A pod can describe the GPU that it needs in a claim, and share that claim with other pods.
  Kubernetes calls this dynamic resource allocation, and a claim is a ResourceClaim.

  Rule: A claim brings the very GPU that was set aside for it
    To set it aside is to allocate it, from a driver's ResourceSlice.

    @conformance.secure_accelerator_access
    Scenario: A pod sees the GPU that its claim was allocated
      Given machines that serve their GPUs by resource claim
      When a pod claims a GPU
      Then it sees the very GPU that was allocated

    @conformance.secure_accelerator_access
    Scenario: Two claims get two GPUs
      Given machines that serve their GPUs by resource claim
      When two pods each claim a GPU
      Then each sees a different GPU, the one that was allocated

    Scenario: Two pods that share a claim see one GPU
      Given machines that serve their GPUs by resource claim
      When two pods share one claim
      Then both see the one GPU that was allocated

  Rule: A claim gets only what it describes
    The description is a selector on a device's attributes.

    Scenario: A claim for one particular GPU gets that GPU
      Given machines that serve their GPUs by resource claim
      When a pod claims one particular GPU by its id
      Then it gets that GPU

    Scenario: A claim that no GPU meets launches nothing
      Given machines that serve their GPUs by resource claim
      When a pod claims a GPU with an id that none has
      Then it stays without a GPU, and no machine is launched for it

  Rule: A GPU is free again once its pod has ended
    Its ResourceClaim is then deallocated.

    Scenario: A claimed GPU is released, and can be had again
      Given machines that serve their GPUs by resource claim
      And a pod holds a GPU by claim
      And another pod waits for that very GPU
      When the first pod ends
      Then its claim lets go of the GPU
      And the waiting pod gets that GPU

  Rule: No GPU is handed out in two ways
    A device plugin and a driver for claims know nothing of each other's pods.

    @read-only @conformance.secure_accelerator_access
    Scenario: No machine serves one GPU through both a plugin and a driver
      When every node that serves GPUs is looked at
      Then none hands out a GPU through both a device plugin and a driver for claims
