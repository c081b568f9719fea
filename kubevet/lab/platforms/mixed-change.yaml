# The change that the team of the platform `mixed` proposes: a further taint, and a new class.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 2s}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
      taints:
        - {key: workload, value: batch, effect: NoSchedule}
        - {key: cost-center, value: research, effect: NoSchedule}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: research}
spec:
  role: kubevet-lab-node
  tags: {cost-center: research}
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {kubernetes.io/role/internal-elb: "1"}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
