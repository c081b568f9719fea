# One group has the labels of feature discovery and a resource for its profile. The other has neither.
summary: EKS with fixed nodes whose GPUs are cut into slices
components: [kubelet, device-plugins, volumes]
nodes:
  system-1: &system {type: m5.xlarge, image: al2023, labels: {eks.amazonaws.com/nodegroup: system}}
  system-2: *system
  inference-1:
    type: p4d.24xlarge
    image: al2023
    tune: {gpus_shown: asked, slices: 7, gpu_resource: nvidia.com/mig-1g.5gb}
    labels:
      eks.amazonaws.com/nodegroup: inference
      nvidia.com/gpu.present: "true"
      nvidia.com/cuda.driver-version.full: 580.178.04
      nvidia.com/mig.strategy: mixed
      nvidia.com/mig-1g.5gb.count: "56"
      nvidia.com/mig-1g.5gb.replicas: "1"
    taints: &gpu [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
  research-1:
    type: p4d.24xlarge
    image: bottlerocket
    tune: {slices: 2}
    labels: {eks.amazonaws.com/nodegroup: research}
    taints: *gpu
objects:
  always: [shop, storefront, kube-proxy]
  device-plugins: [nvidia-chart]
  volumes: [gp3, ebs-csi-node]
