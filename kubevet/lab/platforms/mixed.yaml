summary: A hardened cluster with nodes of several clouds, on which every scenario runs
components:
  [kubelet, provisioner, cluster-autoscaler, device-plugins, claim-driver, neuron-scheduler,
   vpc-resource-controller, queue, volumes]
kinds:
  [NodePool, NodeClaim, EC2NodeClass, SecurityGroupPolicy, ENIConfig,
   ClusterQueue, LocalQueue, ResourceFlavor, Workload]
must_settle: false
nodes:
  system-1: &system
    type: m5.xlarge
    image: al2023
    tune: {pid_limit: 4096, soft: {memory.available: 200Mi, nodefs.available: 15%}}
    labels: {eks.amazonaws.com/nodegroup: system}
  system-2: {<<: *system, zone: us-east-1b}
  windows-1:
    type: m5.xlarge
    image: windows2022
    labels: {eks.amazonaws.com/nodegroup: windows}
    taints: [{key: os, value: windows, effect: NoSchedule}]
  aks-gpu-1:
    type: Standard_NC64as_T4_v3
    image: aks
    tune: &hardened {gpus_shown: hardened, pid_limit: 4096}
    cloud: azure
    labels:
      kubernetes.azure.com/cluster: MC_kubevet-lab
      kubernetes.azure.com/agentpool: gpu
      kubernetes.azure.com/accelerator: nvidia
    taints: [{key: sku, value: gpu, effect: NoSchedule}]
  # Bottlerocket's user data turns GPU sharing on, and no label shows it.
  shared-gpu-1:
    type: g4dn.xlarge
    image: bottlerocket
    tune: {shares: 4}
    labels: {eks.amazonaws.com/nodegroup: notebooks, lab.invalid/gpus: shared}
    taints: &gpu [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
  sliced-gpu-1:
    type: p4d.24xlarge
    image: bottlerocket
    tune: {slices: 2}
    labels:
      eks.amazonaws.com/nodegroup: inference
      lab.invalid/gpus: sliced
      nvidia.com/gpu.count: "16"
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB-MIG-3g.20gb
    taints: *gpu
groups:
  - id: eks-workers-0ac6a1f2-7b1e-4c55-9d0e-3f2a6b8c4d10
    spans_zones: true
    machine:
      type: m5.large
      image: al2023
      tune: {pid_limit: 4096}
      labels: {eks.amazonaws.com/nodegroup: workers}
  - id: eks-gpu-52c6a1f3-18d4-47a9-b6c2-91e07d5a3b24
    spans_zones: true
    machine:
      type: g4dn.xlarge
      image: al2023
      tune: *hardened
      labels: {eks.amazonaws.com/nodegroup: gpu}
      taints: *gpu
  - id: eks-training-9ec6a1f4-40b7-4d1a-8c35-6b2f1e9a7d08
    min: 1
    machine:
      type: g4dn.12xlarge
      image: al2023
      tune: *hardened
      labels: {eks.amazonaws.com/nodegroup: training, lab.invalid/gpus: claimed}
      taints: *gpu
objects:
  vpc-resource-controller: [interface-guard, interface-guard-binding]
  volumes: [gp3]
  claim-driver: [gpu-class, claim-driver]

  always:
    - shop
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: storefront, namespace: shop}
      spec:
        replicas: 2
        selector: {matchLabels: {app: storefront}}
        template:
          metadata: {labels: {app: storefront}}
          spec:
            nodeSelector: {eks.amazonaws.com/nodegroup: system}
            containers:
              - name: web
                image: registry.lab.invalid/storefront:1
                resources: {requests: {cpu: 100m, memory: 128Mi}}
    - apiVersion: scheduling.k8s.io/v1
      kind: PriorityClass
      metadata: {name: placeholder}
      value: -1
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: placeholder, namespace: kube-system}
      spec:
        selector: {matchLabels: {app: placeholder}}
        template:
          metadata: {labels: {app: placeholder}}
          spec:
            priorityClassName: placeholder
            nodeSelector: {eks.amazonaws.com/nodegroup: system}
            containers:
              - {name: pause, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: 10m}}}
    - apiVersion: crd.k8s.amazonaws.com/v1alpha1
      kind: ENIConfig
      metadata: {name: default}
      spec: {subnet: subnet-0private, securityGroups: [sg-0nodes]}
    - apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: aws-node, namespace: kube-system}
      spec:
        selector: {matchLabels: {k8s-app: aws-node}}
        updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}
        template:
          metadata: {labels: {k8s-app: aws-node}}
          spec:
            priorityClassName: system-node-critical
            hostNetwork: true
            tolerations: [{operator: Exists}]
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                    - matchExpressions:
                        - {key: kubernetes.io/os, operator: In, values: [linux]}
                        - {key: kubernetes.azure.com/cluster, operator: DoesNotExist}
            initContainers:
              - name: aws-vpc-cni-init
                image: registry.lab.invalid/amazon-k8s-cni-init:v1.23.0
                env: [{name: DISABLE_TCP_EARLY_DEMUX, value: "true"}]
            containers:
              - name: aws-node
                image: registry.lab.invalid/amazon-k8s-cni:v1.23.0
                env:
                  - {name: ENABLE_POD_ENI, value: "true"}
                  - {name: ENABLE_PREFIX_DELEGATION, value: "true"}
                  - {name: AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG, value: "true"}
                resources: {requests: {cpu: 25m}}

  provisioner:
    - karpenter
    - apiVersion: karpenter.k8s.aws/v1
      kind: EC2NodeClass
      metadata: {name: default}
      spec:
        role: kubevet-lab-node
        tags: {cost-center: platform}
        amiSelectorTerms: [{alias: al2023@latest}]
        subnetSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
        securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
        userData: |
          #!/bin/sh
          nvidia-ctk config --in-place --set accept-nvidia-visible-devices-envvar-when-unprivileged=false
          nvidia-ctk config --in-place --set accept-nvidia-visible-devices-as-volume-mounts=true
          echo '{"podPidsLimit": 4096}' >/etc/kubernetes/kubelet/config.json.d/50-pids.conf
        blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}]
        kubelet:
          evictionSoft: {nodefs.available: 15%}
          evictionSoftGracePeriod: {nodefs.available: 10s}
          evictionMaxPodGracePeriod: 30
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: default}
      spec:
        disruption: &disruption {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 2s}
        template:
          spec:
            nodeClassRef: &class {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
            requirements: &general
              - &amd64 {key: kubernetes.io/arch, operator: In, values: [amd64]}
              - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: batch}
      spec:
        disruption: *disruption
        template:
          spec:
            nodeClassRef: *class
            requirements: *general
            taints: [{key: workload, value: batch, effect: NoSchedule}]
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: gpu}
      spec:
        disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 0s}
        template:
          spec:
            nodeClassRef: *class
            requirements:
              - *amd64
              - {key: karpenter.k8s.aws/instance-gpu-manufacturer, operator: In, values: [nvidia]}
            taints: [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]

  device-plugins:
    - apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: nvidia-device-plugin-daemonset, namespace: kube-system}
      spec:
        selector: {matchLabels: {name: nvidia-device-plugin}}
        template:
          metadata: {labels: {name: nvidia-device-plugin}}
          spec:
            priorityClassName: system-node-critical
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
              - {key: sku, value: gpu, effect: NoSchedule}
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                    - matchExpressions:
                        - {key: karpenter.k8s.aws/instance-gpu-manufacturer, operator: In, values: [nvidia]}
                        - {key: lab.invalid/gpus, operator: DoesNotExist}
                    - matchExpressions:
                        - {key: kubernetes.azure.com/accelerator, operator: In, values: [nvidia]}
            containers:
              - name: plugin
                image: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
                env: [{name: DEVICE_LIST_STRATEGY, value: volume-mounts}]
                securityContext: {privileged: true}
                volumeMounts: [{name: sockets, mountPath: /var/lib/kubelet/device-plugins}]
            volumes: [{name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}]
    - apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: dcgm-exporter, namespace: kube-system}
      spec:
        selector: {matchLabels: {app: dcgm-exporter}}
        template:
          metadata: {labels: {app: dcgm-exporter}}
          spec:
            nodeSelector: {karpenter.sh/nodepool: gpu}
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: exporter
                image: nvcr.io/nvidia/k8s/dcgm-exporter:4.4.1-4.6.0-distroless
                ports: [{name: metrics, containerPort: 9400}]

  neuron-scheduler:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: my-scheduler, namespace: kube-system}
      data:
        config.yaml: |
          profiles: [{schedulerName: my-scheduler}]
          extenders: [{urlPrefix: "http://127.0.0.1:12345"}]
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: my-scheduler, namespace: kube-system}
      spec:
        selector: {matchLabels: {app: my-scheduler}}
        template:
          metadata: {labels: {app: my-scheduler}}
          spec:
            nodeSelector: {eks.amazonaws.com/nodegroup: system}
            containers:
              - {name: scheduler, image: "registry.k8s.io/kube-scheduler:v1.34.3"}
              - {name: extension, image: "public.ecr.aws/neuron/neuron-scheduler:2.31.0.0"}
            volumes: [{name: config, configMap: {name: my-scheduler}}]
