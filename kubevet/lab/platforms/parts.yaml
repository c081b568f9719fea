# Objects that several platforms have.
shop: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}

# Its emptyDir volume keeps cluster-autoscaler from moving it.
storefront:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: storefront, namespace: shop}
  spec:
    replicas: 2
    selector: {matchLabels: {app: storefront}}
    template:
      metadata: {labels: {app: storefront}}
      spec:
        nodeSelector: &linux {kubernetes.io/os: linux}
        volumes: [{name: cache, emptyDir: {}}]
        containers:
          - name: web
            image: registry.lab.invalid/storefront:1
            resources: {requests: {cpu: 100m, memory: 128Mi}}

# It has a pod in each of three zones, which cluster-autoscaler cannot move either.
checkout:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: checkout, namespace: shop}
  spec:
    replicas: 3
    selector: &checkout {matchLabels: {app: checkout}}
    template:
      metadata: {labels: {app: checkout}}
      spec:
        nodeSelector: *linux
        topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: DoNotSchedule
            labelSelector: *checkout
        volumes: [{name: cache, emptyDir: {}}]
        containers:
          - name: web
            image: registry.lab.invalid/checkout:1
            resources: {requests: {cpu: 100m, memory: 128Mi}}

kube-proxy:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: kube-proxy, namespace: kube-system}
  spec:
    selector: {matchLabels: {k8s-app: kube-proxy}}
    template:
      metadata: {labels: {k8s-app: kube-proxy}}
      spec:
        priorityClassName: system-node-critical
        hostNetwork: true
        nodeSelector: *linux
        tolerations: &everything [{operator: Exists}]
        containers:
          - name: kube-proxy
            image: registry.lab.invalid/kube-proxy:v1.34.3
            resources: {requests: {cpu: 100m}}

# It selects and tolerates what NVIDIA/k8s-device-plugin v0.20.0 does by its chart's defaults.
nvidia-chart:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: nvidia-device-plugin, namespace: kube-system}
  spec:
    selector: {matchLabels: {app.kubernetes.io/name: nvidia-device-plugin}}
    template:
      metadata: {labels: {app.kubernetes.io/name: nvidia-device-plugin}}
      spec:
        priorityClassName: system-node-critical
        tolerations:
          - {key: CriticalAddonsOnly, operator: Exists}
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}
                - matchExpressions:
                    - {key: feature.node.kubernetes.io/cpu-model.vendor_id, operator: In, values: [NVIDIA]}
                - matchExpressions:
                    - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
        containers:
          - name: plugin
            image: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
            volumeMounts: [{name: sockets, mountPath: /var/lib/kubelet/device-plugins}]
        volumes: [{name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}]

gpu-class:
  apiVersion: resource.k8s.io/v1
  kind: DeviceClass
  metadata: {name: gpu.nvidia.com}
  spec:
    selectors:
      - cel:
          expression: device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'

claim-driver:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: dra-driver-nvidia-gpu-kubelet-plugin, namespace: kube-system}
  spec:
    selector: {matchLabels: {app: kubelet-plugin}}
    template:
      metadata: {labels: {app: kubelet-plugin}}
      spec:
        priorityClassName: system-node-critical
        nodeSelector: {lab.invalid/gpus: claimed}
        tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
        containers:
          - name: gpus
            image: registry.lab.invalid/dra-driver-nvidia-gpu:1
            securityContext: {privileged: true}

aws-node:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: aws-node, namespace: kube-system}
  spec:
    selector: {matchLabels: {k8s-app: aws-node}}
    updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
    template:
      metadata: {labels: {k8s-app: aws-node}}
      spec:
        priorityClassName: system-node-critical
        hostNetwork: true
        nodeSelector: *linux
        tolerations: *everything
        initContainers:
          - name: aws-vpc-cni-init
            image: registry.lab.invalid/amazon-k8s-cni-init:v1.23.0
            env: [{name: DISABLE_TCP_EARLY_DEMUX, value: "true"}]
        containers:
          - name: aws-node
            image: registry.lab.invalid/amazon-k8s-cni:v1.23.0
            env: [{name: ENABLE_POD_ENI, value: "true"}]
            resources: {requests: {cpu: 25m}}

# Its pod does nothing: the stand-in does the work.
karpenter:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: karpenter, namespace: kube-system}
  spec:
    selector: {matchLabels: {app.kubernetes.io/name: karpenter}}
    template:
      metadata: {labels: {app.kubernetes.io/name: karpenter}}
      spec:
        nodeSelector: {eks.amazonaws.com/nodegroup: system}
        containers:
          - name: controller
            image: public.ecr.aws/karpenter/controller:1.14.0
            env: [{name: INTERRUPTION_QUEUE, value: kubevet-lab}]

gp3:
  apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    name: gp3
    annotations: {storageclass.kubernetes.io/is-default-class: "true"}
  provisioner: ebs.csi.aws.com
  volumeBindingMode: WaitForFirstConsumer
  reclaimPolicy: Delete

ebs-csi-node:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: ebs-csi-node, namespace: kube-system}
  spec:
    selector: {matchLabels: {app: ebs-csi-node}}
    template:
      metadata: {labels: {app: ebs-csi-node}}
      spec:
        priorityClassName: system-node-critical
        nodeSelector: *linux
        tolerations: *everything
        containers:
          - name: ebs-plugin
            image: registry.lab.invalid/eks/aws-ebs-csi-driver:v1.62.0
            resources: {requests: {cpu: 10m}}

# As AKS's documents have a team install it: on every Linux node, with or without a GPU.
nvidia-on-aks:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: nvidia-device-plugin-daemonset, namespace: kube-system}
  spec:
    selector: {matchLabels: {name: nvidia-device-plugin-ds}}
    template:
      metadata: {labels: {name: nvidia-device-plugin-ds}}
      spec:
        priorityClassName: system-node-critical
        nodeSelector: *linux
        tolerations: [{key: sku, value: gpu, effect: NoSchedule}]
        containers:
          - name: plugin
            image: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
            volumeMounts: [{name: sockets, mountPath: /var/lib/kubelet/device-plugins}]
        volumes: [{name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}]

azure-disk:
  apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    name: default
    annotations: {storageclass.kubernetes.io/is-default-class: "true"}
  provisioner: disk.csi.azure.com
  volumeBindingMode: WaitForFirstConsumer

# It stands in for the VPC resource controller's validating webhook. The stand-ins have no user of
# their own, so anyone may write the annotation once.
interface-guard:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: interface-guard}
  spec:
    matchConstraints:
      resourceRules:
        - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
    variables:
      - {name: now, expression: "object.metadata.?annotations[?'vpc.amazonaws.com/pod-eni'].orValue('')"}
      - {name: was, expression: "oldObject.metadata.?annotations[?'vpc.amazonaws.com/pod-eni'].orValue('')"}
    validations:
      - expression: "oldObject == null ? variables.now == '' : variables.was in ['', variables.now]"
        message: annotation is not set by vpc-resource-controller

interface-guard-binding:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: interface-guard}
  spec: {policyName: interface-guard, validationActions: [Deny]}
