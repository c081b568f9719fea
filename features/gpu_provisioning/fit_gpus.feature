@gpu @nvidia
Feature: GPUs that are fit for the team's work
  A GPU that can add two vectors may still have the wrong driver, or be wearing out unseen.

  Rule: The driver is the one that the team counts on
    A node advertises it in its labels, or in a ResourceSlice.

    @conformance.driver_runtime_management
    Scenario: A pod sees the advertised driver
      The gpu.min_driver setting names the oldest that will do.

      Given NVIDIA GPU machines
      When a workload asks for 1 NVIDIA GPU and reads its driver's version
      Then its driver is the one that the machine advertises, and new enough

    @conformance.driver_runtime_management
    Scenario: The team's own image runs on a GPU
      That is how a driver shows that is too old for the team's CUDA.

      Given NVIDIA GPU machines
      When a job runs the team's own image on a GPU
      Then that job completes

  Rule: The GPU is sound
    Its node can be Ready all the same, so the pod asks the GPU itself, with nvidia-smi.

    Scenario: The GPU that a pod got reports no fault
      Given NVIDIA GPU machines
      When a workload asks for 1 NVIDIA GPU and reads its health
      Then that GPU reports no uncorrected memory error, pending row remap or hardware slowdown

  Rule: The GPU shows on the team's dashboards
    They are fed by a metrics exporter, NVIDIA's dcgm-exporter.

    @conformance.accelerator_metrics
    Scenario: The metrics exporter reports the GPU that a pod got
      Given GPU machines that a metrics exporter watches
      And a workload is running on 1 NVIDIA GPU
      When the exporter on its machine is asked about that GPU
      Then it reports that GPU
