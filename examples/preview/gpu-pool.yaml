# A change to the lab's platform `eks-karpenter`: the GPU pool gets a second taint.
#   kubevet preview -D lab.platform=eks-karpenter examples/preview
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu
spec:
  limits:
    nvidia.com/gpu: 16
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 5s
  template:
    metadata:
      labels:
        nvidia.com/gpu.present: "true"
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: gpu}
      startupTaints:
        - {key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}
      taints:
        - {key: nvidia.com/gpu, value: "true", effect: NoSchedule}
        - {key: team, value: research, effect: NoSchedule}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g5, g6]}
