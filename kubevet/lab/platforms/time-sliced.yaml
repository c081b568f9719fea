# The GPU pool is at zero, so only its user data shows that its nodes will share their GPUs.
summary: EKS with Karpenter, and a Bottlerocket pool that offers each GPU four times
components: [kubelet, provisioner, device-plugins, volumes]
kinds: [NodePool, NodeClaim, EC2NodeClass]
nodes:
  system-1: &system {type: m5.xlarge, image: al2023, labels: {eks.amazonaws.com/nodegroup: system}}
  system-2: *system
objects:
  always: [shop, storefront, kube-proxy]
  volumes: [gp3, ebs-csi-node]
  provisioner:
    - apiVersion: karpenter.k8s.aws/v1
      kind: EC2NodeClass
      metadata: {name: default}
      spec: &class
        role: kubevet-lab-node
        amiSelectorTerms: [{alias: bottlerocket@latest}]
        subnetSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
        securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
    - apiVersion: karpenter.k8s.aws/v1
      kind: EC2NodeClass
      metadata: {name: shared-gpu}
      spec:
        <<: *class
        userData: |
          [settings.kubelet-device-plugins.nvidia]
          device-sharing-strategy = "time-slicing"
          [settings.kubelet-device-plugins.nvidia.time-slicing]
          replicas = 4
          rename-by-default = false
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: default}
      spec:
        disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 2s}
        template:
          spec:
            nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
            requirements:
              - &amd64 {key: kubernetes.io/arch, operator: In, values: [amd64]}
              - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: gpu}
      spec:
        disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 5s}
        template:
          spec:
            nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: shared-gpu}
            taints: [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
            requirements:
              - *amd64
              - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g4dn, g5]}
