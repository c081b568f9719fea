<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kubevet on the lab" time="12.492" tests="1" failures="1" errors="0">
  <testsuite name="Accelerators on demand" file="features/gpu_provisioning/accelerators.feature" time="2.689" timestamp="2027-01-01T05:28:11+00:00" tests="1" failures="1" errors="0" skipped="0">
    <properties>
      <property name="verdict" value="Failed: 1 of 1 scenario failed. Not checked: Security groups, Eviction, Autoscaler cleanup." />
      <property name="gpu provisioning" value="broken (1 failed, 42 not selected)" />
      <property name="security groups" value="not checked (13 not selected)" />
      <property name="eviction" value="not checked (18 not selected)" />
      <property name="autoscaler cleanup" value="not checked (30 not selected)" />
      <property name="run" value="47897f20" />
      <property name="cluster" value="the lab, Kubernetes v1.34.3, at https://127.0.0.1:37893" />
      <property name="simulated" value="machines and their kubelets (no container runs), Karpenter and its cloud, cluster-autoscaler and its node groups, accelerators, drivers and device plugins, NVIDIA's driver for resource claims, the Neuron scheduler, the VPC resource controller and the network, the storage driver and its disks" />
      <property name="faults injected" value="plugin-image-denied" />
      <property name="launched" value="1 accelerator machine for 0.0 machine-minutes" />
      <property name="run by" value="ci on vm, as admin" />
    </properties>
    <testcase classname="features.gpu_provisioning.accelerators" name="A workload gets its NVIDIA GPU" time="2.689">
      <failure type="failed" message="This promise was not kept (stopped after 1.5s, as waiting cannot help): when a workload asks for 1 NVIDIA GPU and computes on it, the workload runs.">This promise was not kept (stopped after 1.5s, as waiting cannot help): when a workload asks for 1 NVIDIA GPU and computes on it, the workload runs.

  ok      pod workload-58744f6777-zsc4t was admitted and created
  ok      Karpenter made NodeClaim kubevet-47897f20-1-0a4d3        after 0s
  ok      the cloud launched a g4dn.xlarge                         after 0s
  ok      node ip-0002 joined                                      after 0s
  ok      node ip-0002 became Ready                                after 0s
  BROKEN  device plugin kube-system/kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset-hsxkq is not running
          Pending, container plugin: ImagePullBackOff, Failed to pull image "nvcr.io/nvidia/k8s-device-plugin:v0.20.0": pull access denied
          Failed: Failed to pull image "nvcr.io/nvidia/k8s-device-plugin:v0.20.0": pull access denied

Expected: each of 1 to be a healthy pod
     but: workload-58744f6777-zsc4t is not scheduled: 0/8 nodes are available: 1 Insufficient nvidia.com/gpu, 2 node(s) had untolerated taint(s), 5 node(s) didn't match Pod's node affinity/selector. no new claims to deallocate, preemption: not eligible due to preemptionPolicy=Never.

Next: Check the device plugin's image, tolerations and log, and the driver.
Evidence: reports/evidence/a-workload-gets-its-nvidia-gpu-47897f20-1/</failure>
      <system-out>features/gpu_provisioning/accelerators.feature:10 @conformance.cluster_autoscaling @gpu @nvidia @requires.gpu @reuse.first @smoke

Given NVIDIA GPU machines ... passed
When a workload asks for 1 NVIDIA GPU and computes on it ... passed
Then the workload runs ... failed
And it sees what it asked for ... skipped
And its calculation gave the right answer ... skipped
And it took 1 machine ... skipped
And that machine is ready for work and offers every NVIDIA GPU it has ... skipped

Device plugin: a copy of the cluster's DaemonSet kube-system/nvidia-device-plugin-daemonset.
Its pool is modelled on NodePool gpu.
It made DaemonSet kube-system/kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset, outside its own namespaces.

Evidence: evidence/a-workload-gets-its-nvidia-gpu-47897f20-1/events.txt
Evidence: evidence/a-workload-gets-its-nvidia-gpu-47897f20-1/objects.yaml

To rerun it: kubevet run -D keep_runs=5 -D fault=plugin-image-denied -D reports=rerun features/gpu_provisioning/accelerators.feature:10

Failed: 1 of 1 scenario failed. Not checked: Security groups, Eviction, Autoscaler cleanup.
GPU provisioning: broken (1 failed, 42 not selected)
Security groups: not checked (13 not selected)
Eviction: not checked (18 not selected)
Autoscaler cleanup: not checked (30 not selected)
Cluster: the lab, Kubernetes v1.34.3, at https://127.0.0.1:37893
Simulated: machines and their kubelets (no container runs), Karpenter and its cloud, cluster-autoscaler and its node groups, accelerators, drivers and device plugins, NVIDIA's driver for resource claims, the Neuron scheduler, the VPC resource controller and the network, the storage driver and its disks
Faults injected: plugin-image-denied
Launched: 1 accelerator machine for 0.0 machine-minutes
Run by: ci on vm, as admin
This run used kubevet's lab, so it says nothing about a real cluster.</system-out>
    </testcase>
  </testsuite>
</testsuites>
