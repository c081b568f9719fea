# The team has made its pools, switched pod security groups on, and chosen a default storage class.
# No node class is called `default`.
summary: EKS with its stock add-ons, Karpenter, and a GPU pool served by NVIDIA's chart
components: [kubelet, provisioner, device-plugins, vpc-resource-controller, volumes]
kinds: [NodePool, NodeClaim, EC2NodeClass, SecurityGroupPolicy]
nodes:
  system-1: &system {type: m5.xlarge, image: al2023, labels: {eks.amazonaws.com/nodegroup: system}}
  system-2: {<<: *system, zone: us-east-1b}
objects:
  vpc-resource-controller: [interface-guard, interface-guard-binding]
  always: [shop, storefront, kube-proxy, aws-node]
  device-plugins: [nvidia-chart]
  volumes: [gp3, ebs-csi-node]
  provisioner:
    - karpenter
    - apiVersion: karpenter.k8s.aws/v1
      kind: EC2NodeClass
      metadata: {name: general}
      spec: &class
        role: kubevet-lab-node
        amiSelectorTerms: [{alias: al2023@v20260724}]
        subnetSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
        securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
    - apiVersion: karpenter.k8s.aws/v1
      kind: EC2NodeClass
      metadata: {name: gpu}
      spec:
        <<: *class
        blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}]
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: general}
      spec:
        limits: {cpu: 1000}
        disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 2s}
        template:
          spec:
            nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: general}
            startupTaints: &ebs [{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]
            requirements:
              - &amd64 {key: kubernetes.io/arch, operator: In, values: [amd64]}
              - &on-demand {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
              - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: gpu}
      spec:
        limits: {nvidia.com/gpu: 16}
        disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 5s}
        template:
          metadata:
            # Amazon Linux sets this only from Kubernetes 1.35, and the plugin's chart needs it.
            labels: {nvidia.com/gpu.present: "true"}
          spec:
            nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: gpu}
            startupTaints: *ebs
            taints: [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
            requirements:
              - *amd64
              - *on-demand
              - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g5, g6]}
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: recommender, namespace: shop}
      spec:
        replicas: 1
        selector: {matchLabels: {app: recommender}}
        template:
          metadata: {labels: {app: recommender}}
          spec:
            tolerations: [{key: nvidia.com/gpu, operator: Exists}]
            containers:
              - name: model
                image: registry.lab.invalid/recommender:1
                resources: {limits: {nvidia.com/gpu: 1}}
