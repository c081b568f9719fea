# Managed node groups, each over three zones. The team gives some of its pods security groups.
summary: EKS with cluster-autoscaler, and a GPU group at zero
components: [kubelet, cluster-autoscaler, device-plugins, vpc-resource-controller, volumes]
kinds: [SecurityGroupPolicy]
groups:
  - id: eks-workers-0ac6a1f2-7b1e-4c55-9d0e-3f2a6b8c4d10
    min: 3
    max: 10
    spans_zones: true
    machine: {type: m5.xlarge, image: al2023, labels: {eks.amazonaws.com/nodegroup: workers}}
  - id: eks-gpu-52c6a1f3-18d4-47a9-b6c2-91e07d5a3b24
    spans_zones: true
    machine:
      type: g5.xlarge
      image: al2023
      labels: {eks.amazonaws.com/nodegroup: gpu, nvidia.com/gpu.present: "true"}
      taints: [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
objects:
  vpc-resource-controller: [interface-guard, interface-guard-binding]
  device-plugins: [nvidia-chart]
  volumes: [gp3, ebs-csi-node]
  always:
    - shop
    - storefront
    - checkout
    - kube-proxy
    - aws-node
    - apiVersion: vpcresources.k8s.aws/v1beta1
      kind: SecurityGroupPolicy
      metadata: {name: payments, namespace: shop}
      spec:
        podSelector: {matchLabels: {app: payments}}
        securityGroups: {groupIds: [sg-0payments, sg-0audit]}
