# A new cluster that runs nothing yet. The team has added a GPU pool and a storage class.
summary: EKS Auto Mode, with no node, no DaemonSet, and plugins that are built in
components: [kubelet, provisioner, device-plugins, auto-groups, volumes]
kinds: [NodePool, NodeClaim, NodeClass, SecurityGroupPolicy]
objects:
  volumes:
    - apiVersion: storage.k8s.io/v1
      kind: StorageClass
      metadata:
        name: auto-ebs
        annotations: {storageclass.kubernetes.io/is-default-class: "true"}
      provisioner: ebs.csi.eks.amazonaws.com
      volumeBindingMode: WaitForFirstConsumer
  provisioner:
    - apiVersion: eks.amazonaws.com/v1
      kind: NodeClass
      metadata: {name: default}
      spec:
        role: kubevet-lab-node
        subnetSelectorTerms: [{id: subnet-0private}]
        securityGroupSelectorTerms: [{id: sg-0cluster}]
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: general-purpose}
      spec:
        disruption: &disruption
          consolidationPolicy: WhenEmptyOrUnderutilized
          consolidateAfter: 2s
          budgets: [{nodes: 10%}]
        template:
          spec: &general
            nodeClassRef: &class {group: eks.amazonaws.com, kind: NodeClass, name: default}
            expireAfter: 336h
            terminationGracePeriod: 24h0m0s
            requirements:
              - &on-demand {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
              - &amd64 {key: kubernetes.io/arch, operator: In, values: [amd64]}
              - {key: eks.amazonaws.com/instance-category, operator: In, values: [c, m, r]}
              - {key: eks.amazonaws.com/instance-generation, operator: Gt, values: ["4"]}
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: system}
      spec:
        disruption: *disruption
        template:
          spec:
            <<: *general
            taints: [{key: CriticalAddonsOnly, effect: NoSchedule}]
    - apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: gpu}
      spec:
        disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 5s}
        template:
          spec:
            nodeClassRef: *class
            taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
            requirements:
              - *on-demand
              - *amd64
              - {key: eks.amazonaws.com/instance-family, operator: In, values: [g5, g6]}
