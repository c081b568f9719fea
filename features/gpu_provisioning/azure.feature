@gpu @nvidia @azure @slow
Feature: GPUs on Azure
  The cluster's GPU machines on Azure are the right kind, and their GPUs compute,
  also where those machines are reserved for GPU work.

  Background:
    Given the Azure GPU machines

  Rule: GPU work gets a working GPU machine
    Machines are reserved by a taint on their node pool.

    Scenario: The GPU machines are of a size that has a GPU
      When a workload asks for 1 NVIDIA GPU
      Then the machines are of Azure's N series
      And the workload runs
      And that machine is ready for work and offers every NVIDIA GPU it has

    Scenario: A calculation on an Azure GPU gives the right answer
      When a job adds two vectors on the GPU
      Then the job completes and reports the right answer
