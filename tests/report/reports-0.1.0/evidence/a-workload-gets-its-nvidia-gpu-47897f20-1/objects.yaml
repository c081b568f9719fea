apiVersion: v1
kind: Node
metadata:
  annotations:
    lab.kubevet.dev/drivers: nvidia.com/gpu,aws.amazon.com/neuron,aws.amazon.com/neuroncore,vpc.amazonaws.com/efa
    lab.kubevet.dev/group: ''
    lab.kubevet.dev/image: '{"plugins": [], "hard": {"memory.available": "100Mi", "nodefs.available": "10%"}, "soft": {}, "kernel": "6.12.0-lab", "gpus_shown": "hardened", "gpu_driver": "580.178.04", "slices": 0, "shares": 1, "gpu_resource": "nvidia.com/gpu"}'
    lab.kubevet.dev/type: g4dn.xlarge
    node.alpha.kubernetes.io/ttl: '0'
    volumes.kubernetes.io/controller-managed-attach-detach: 'true'
  creationTimestamp: '2027-01-01T05:28:16Z'
  finalizers:
  - karpenter.sh/termination
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    karpenter.k8s.aws/instance-category: g
    karpenter.k8s.aws/instance-cpu: '4'
    karpenter.k8s.aws/instance-family: g4dn
    karpenter.k8s.aws/instance-generation: '4'
    karpenter.k8s.aws/instance-gpu-count: '1'
    karpenter.k8s.aws/instance-gpu-manufacturer: nvidia
    karpenter.k8s.aws/instance-memory: '16384'
    karpenter.k8s.aws/instance-size: xlarge
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: kubevet-47897f20-1
    karpenter.sh/registered: 'true'
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: ip-0002
    kubernetes.io/os: linux
    kubevet.dev/run: 47897f20
    kubevet.dev/sandbox: kubevet-47897f20-1
    node.kubernetes.io/instance-type: g4dn.xlarge
    topology.kubernetes.io/zone: us-east-1a
  name: ip-0002
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    name: kubevet-47897f20-1-0a4d3
    uid: 05371a97-a62f-481e-9c0d-373f1c5acd7f
  resourceVersion: '441'
  uid: 358381f6-84d0-447b-a09c-1d203bca88d9
spec:
  providerID: aws:///us-east-1a/i-05371a97
  taints:
  - effect: NoSchedule
    key: nvidia.com/gpu
    value: 'true'
  - effect: NoSchedule
    key: kubevet.dev/pool
    value: kubevet-47897f20-1
status:
  addresses:
  - address: 198.18.0.17
    type: InternalIP
  allocatable:
    cpu: 3930m
    ephemeral-storage: 100Gi
    memory: 15710Mi
    pods: '29'
  capacity:
    cpu: '4'
    ephemeral-storage: 100Gi
    memory: 16Gi
    pods: '29'
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    message: kubelet has sufficient memory available
    reason: KubeletHasSufficientMemory
    status: 'False'
    type: MemoryPressure
  - lastHeartbeatTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    message: kubelet is posting ready status
    reason: KubeletReady
    status: 'True'
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 10250
  nodeInfo:
    architecture: amd64
    bootID: ''
    containerRuntimeVersion: none
    kernelVersion: 6.12.0-lab
    kubeProxyVersion: ''
    kubeletVersion: v1.34.3
    machineID: ''
    operatingSystem: linux
    osImage: Amazon Linux 2023
    systemUUID: ''
---
kind: Pod
metadata:
  creationTimestamp: '2027-01-01T05:28:16Z'
  generateName: aws-node-
  generation: 1
  labels:
    controller-revision-hash: 7d847c4598
    k8s-app: aws-node
    pod-template-generation: '1'
  name: aws-node-tdszt
  namespace: kube-system
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: aws-node
    uid: ccb879f5-2dd7-4f26-ab3d-0633763faa32
  resourceVersion: '435'
  uid: 3a65e409-54fe-45e1-a670-112063a5fa49
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchFields:
          - key: metadata.name
            operator: In
            values:
            - ip-0002
  containers:
  - env:
    - name: ENABLE_POD_ENI
    image: registry.lab.invalid/amazon-k8s-cni:v1.23.0
    imagePullPolicy: IfNotPresent
    name: aws-node
    resources:
      requests:
        cpu: 25m
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-c6lmg
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostNetwork: true
  initContainers:
  - env:
    - name: DISABLE_TCP_EARLY_DEMUX
    image: registry.lab.invalid/amazon-k8s-cni-init:v1.23.0
    imagePullPolicy: IfNotPresent
    name: aws-vpc-cni-init
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-c6lmg
      readOnly: true
  nodeName: ip-0002
  preemptionPolicy: PreemptLowerPriority
  priority: 2000001000
  priorityClassName: system-node-critical
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - operator: Exists
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/disk-pressure
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/memory-pressure
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/pid-pressure
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/unschedulable
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/network-unavailable
    operator: Exists
  volumes:
  - name: kube-api-access-c6lmg
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    status: 'False'
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    reason: ContainersNotReady
    status: 'False'
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    reason: ContainersNotReady
    status: 'False'
    type: ContainersReady
  containerStatuses:
  - image: registry.lab.invalid/amazon-k8s-cni:v1.23.0
    imageID: ''
    lastState: {}
    name: aws-node
    ready: false
    restartCount: 0
    started: false
    state:
      waiting:
        reason: PodInitializing
  initContainerStatuses:
  - image: registry.lab.invalid/amazon-k8s-cni-init:v1.23.0
    imageID: ''
    lastState: {}
    name: aws-vpc-cni-init
    ready: true
    restartCount: 0
    started: false
    state:
      terminated:
        exitCode: 0
        finishedAt: '2027-01-01T05:28:16Z'
        reason: Completed
        startedAt: '2027-01-01T05:28:16Z'
  phase: Pending
  podIP: 198.18.0.18
  podIPs:
  - ip: 198.18.0.18
  qosClass: Burstable
  startTime: '2027-01-01T05:28:16Z'
---
kind: Pod
metadata:
  annotations:
    consul.hashicorp.com/connect-inject: 'false'
    linkerd.io/inject: disabled
  creationTimestamp: '2027-01-01T05:28:16Z'
  generateName: workload-58744f6777-
  generation: 1
  labels:
    app: workload
    app.kubernetes.io/managed-by: kubevet
    kubevet.dev/run: 47897f20
    kubevet.dev/sandbox: kubevet-47897f20-1
    kuma.io/sidecar-injection: disabled
    pod-template-hash: 58744f6777
    sidecar.istio.io/inject: 'false'
  name: workload-58744f6777-zsc4t
  namespace: kubevet-47897f20-1
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: ReplicaSet
    name: workload-58744f6777
    uid: 2425a1ce-4a1a-4921-ae01-573ce007f729
  resourceVersion: '442'
  uid: 56036ffa-bc41-470f-ae6d-43f5ddab789f
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: karpenter.sh/nodepool
            operator: In
            values:
            - kubevet-47897f20-1
  automountServiceAccountToken: false
  containers:
  - command:
    - sleep
    - '86400'
    image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
    imagePullPolicy: IfNotPresent
    livenessProbe:
      exec:
        command:
        - sleep
        - '0'
      failureThreshold: 10000
      periodSeconds: 300
      successThreshold: 1
      timeoutSeconds: 20
    name: main
    readinessProbe:
      exec:
        command:
        - sleep
        - '0'
      failureThreshold: 10000
      periodSeconds: 5
      successThreshold: 1
      timeoutSeconds: 20
    resources:
      limits:
        cpu: 200m
        memory: 1Gi
        nvidia.com/gpu: '1'
      requests:
        cpu: 10m
        memory: 16Mi
        nvidia.com/gpu: '1'
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  initContainers:
  - command:
    - sh
    - -c
    - "# Usage: devices RESOURCE. Reports \"devices:\" and the id of each one that this container sees.\n# Fails if the vendor's tool is there but cannot talk to its driver. Without the tool, the device files tell.\ndev=${DEV:-/dev}\nask() {\n  command -v \"$1\" >/dev/null || { echo \"$without_tool\" && return 0; }\n  answer=$(\"$@\" 2>&1) && echo \"$answer\" && return 0\n  case $answer in *\"No devices\"*) return 0 ;; esac\n  echo \"$1 failed: $answer\" >&2\n  return 1\n}\nfiles() { for path in \"$@\"; do [ ! -e \"$path\" ] || echo \"$path\"; done; }\n# A GPU that MIG has cut is listed above its slices, and only those count.\nids() {\n  gpu=\n  while read -r line; do\n    id=${line##*UUID: } && id=${id%)}\n    case $id in\n      MIG-*) gpu= && echo \"$id\" ;;\n      GPU-* | /*) echo \"$gpu\" && gpu=$id ;;\n    esac\n  done\n  echo \"$gpu\"\n}\ncase $1 in\n  nvidia.com/gpu)\n    without_tool=$(files \"$dev\"/nvidia[0-9]*)\n    listing=$(ask nvidia-smi -L) && found=$(echo \"$listing\" | ids) ;;\n  habana.ai/gaudi)\n    without_tool=$(files \"$dev\"/accel/accel[0-9]* \"$dev\"/hl[0-9]*)\n    found=$(ask hl-smi -Q bus_id -f csv,noheader) ;;\n  aws.amazon.com/neuron*) found=$(files \"$dev\"/neuron[0-9]*) ;;\n  amd.com/gpu) found=$([ ! -e \"$dev/kfd\" ] || files \"$dev\"/dri/renderD*) ;;\n  vpc.amazonaws.com/efa) found=$(files \"$dev\"/infiniband/uverbs*) ;;\n  *) echo \"no probe for $1\" >&2 && false ;;\nesac || exit 1\necho devices: $found | tee \"${REPORT:-/dev/termination-log}\"\n"
    - devices
    - nvidia.com/gpu
    image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
    imagePullPolicy: IfNotPresent
    name: devices
    resources:
      limits:
        cpu: 200m
        memory: 1Gi
        nvidia.com/gpu: '1'
      requests:
        cpu: 10m
        memory: 16Mi
        nvidia.com/gpu: '1'
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
  - command:
    - sh
    - -c
    - '# Reports "driver:" and the version of NVIDIA''s. It never fails: other probes judge the GPU.

      version=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || version=

      echo "driver: $(echo "$version" | head -n 1)" | tee "${REPORT:-/dev/termination-log}"

      '
    - driver
    image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
    imagePullPolicy: IfNotPresent
    name: driver
    resources:
      limits:
        cpu: 200m
        memory: 1Gi
        nvidia.com/gpu: '1'
      requests:
        cpu: 10m
        memory: 16Mi
        nvidia.com/gpu: '1'
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
  - image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
    imagePullPolicy: IfNotPresent
    name: calculation
    resources:
      limits:
        cpu: 200m
        memory: 1Gi
        nvidia.com/gpu: '1'
      requests:
        cpu: 10m
        memory: 16Mi
        nvidia.com/gpu: '1'
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
  nodeSelector:
    karpenter.sh/nodepool: kubevet-47897f20-1
  preemptionPolicy: Never
  priority: 0
  priorityClassName: kubevet-47897f20-1
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext:
    fsGroup: 65534
    runAsGroup: 65534
    runAsNonRoot: true
    runAsUser: 65534
    seccompProfile:
      type: RuntimeDefault
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 1
  tolerations:
  - key: nvidia.com/gpu
    operator: Exists
  - key: kubevet.dev/pool
    value: kubevet-47897f20-1
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    message: '0/8 nodes are available: 1 Insufficient nvidia.com/gpu, 2 node(s) had untolerated taint(s), 5 node(s) didn''t match Pod''s node affinity/selector. no new claims to deallocate, preemption: not eligible due to preemptionPolicy=Never.'
    observedGeneration: 1
    reason: Unschedulable
    status: 'False'
    type: PodScheduled
  phase: Pending
  qosClass: Burstable
---
kind: Pod
metadata:
  creationTimestamp: '2027-01-01T05:28:16Z'
  generateName: kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset-
  generation: 1
  labels:
    app: kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset
    app.kubernetes.io/managed-by: kubevet
    controller-revision-hash: 6564cd775b
    kubevet.dev/run: 47897f20
    kubevet.dev/sandbox: kubevet-47897f20-1
    pod-template-generation: '1'
  name: kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset-hsxkq
  namespace: kube-system
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: DaemonSet
    name: kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset
    uid: 3a73852b-c8b0-4996-9928-54712907b15d
  resourceVersion: '465'
  uid: bf494573-db84-4202-8452-111a6d4a3e73
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchFields:
          - key: metadata.name
            operator: In
            values:
            - ip-0002
  containers:
  - env:
    - name: DEVICE_LIST_STRATEGY
    image: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
    imagePullPolicy: IfNotPresent
    name: plugin
    resources: {}
    securityContext:
      privileged: true
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/lib/kubelet/device-plugins
      name: sockets
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-6xgv7
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: ip-0002
  nodeSelector:
    kubevet.dev/sandbox: kubevet-47897f20-1
  preemptionPolicy: PreemptLowerPriority
  priority: 2000001000
  priorityClassName: system-node-critical
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoSchedule
    key: nvidia.com/gpu
    operator: Exists
  - effect: NoSchedule
    key: sku
    value: gpu
  - key: kubevet.dev/pool
    value: kubevet-47897f20-1
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/disk-pressure
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/memory-pressure
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/pid-pressure
    operator: Exists
  - effect: NoSchedule
    key: node.kubernetes.io/unschedulable
    operator: Exists
  volumes:
  - hostPath:
      path: /var/lib/kubelet/device-plugins
      type: ''
    name: sockets
  - name: kube-api-access-6xgv7
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:16Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:17Z'
    status: 'False'
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:17Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:17Z'
    reason: ContainersNotReady
    status: 'False'
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: '2027-01-01T05:28:17Z'
    reason: ContainersNotReady
    status: 'False'
    type: ContainersReady
  containerStatuses:
  - image: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
    imageID: ''
    lastState: {}
    name: plugin
    ready: false
    restartCount: 0
    started: false
    state:
      waiting:
        message: 'Failed to pull image "nvcr.io/nvidia/k8s-device-plugin:v0.20.0": pull access denied'
        reason: ImagePullBackOff
  phase: Pending
  qosClass: BestEffort
  startTime: '2027-01-01T05:28:17Z'
---
kind: ServiceAccount
metadata:
  creationTimestamp: '2027-01-01T05:28:15Z'
  name: default
  namespace: kubevet-47897f20-1
  resourceVersion: '364'
  uid: fc0bb7d6-949e-47ed-af01-40cb491bfa9c
---
kind: DaemonSet
metadata:
  annotations: (left out)
  creationTimestamp: '2027-01-01T05:28:13Z'
  generation: 1
  name: nvidia-device-plugin-daemonset
  namespace: kube-system
  resourceVersion: '372'
  uid: aadcbaef-9e20-4ce5-9a11-93966d09442e
spec:
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      name: nvidia-device-plugin
  template:
    metadata:
      labels:
        name: nvidia-device-plugin
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: karpenter.k8s.aws/instance-gpu-manufacturer
                operator: In
                values:
                - nvidia
              - key: lab.invalid/gpus
                operator: DoesNotExist
            - matchExpressions:
              - key: kubernetes.azure.com/accelerator
                operator: In
                values:
                - nvidia
      containers:
      - env:
        - name: DEVICE_LIST_STRATEGY
        image: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
        imagePullPolicy: IfNotPresent
        name: plugin
        resources: {}
        securityContext:
          privileged: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /var/lib/kubelet/device-plugins
          name: sockets
      dnsPolicy: ClusterFirst
      priorityClassName: system-node-critical
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      tolerations:
      - effect: NoSchedule
        key: nvidia.com/gpu
        operator: Exists
      - effect: NoSchedule
        key: sku
        value: gpu
      volumes:
      - hostPath:
          path: /var/lib/kubelet/device-plugins
          type: ''
        name: sockets
  updateStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
    type: RollingUpdate
status:
  currentNumberScheduled: 1
  desiredNumberScheduled: 1
  numberMisscheduled: 0
  numberReady: 0
  numberUnavailable: 1
  observedGeneration: 1
  updatedNumberScheduled: 1
---
kind: DaemonSet
metadata:
  annotations: (left out)
  creationTimestamp: '2027-01-01T05:28:13Z'
  generation: 1
  name: dra-driver-nvidia-gpu-kubelet-plugin
  namespace: kube-system
  resourceVersion: '389'
  uid: a7e5949b-ca02-49ff-9588-01722199abf7
spec:
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: kubelet-plugin
  template:
    metadata:
      labels:
        app: kubelet-plugin
    spec:
      containers:
      - image: registry.lab.invalid/dra-driver-nvidia-gpu:1
        imagePullPolicy: IfNotPresent
        name: gpus
        resources: {}
        securityContext:
          privileged: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      nodeSelector:
        lab.invalid/gpus: claimed
      priorityClassName: system-node-critical
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      tolerations:
      - effect: NoSchedule
        key: nvidia.com/gpu
        operator: Exists
  updateStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
    type: RollingUpdate
status:
  currentNumberScheduled: 1
  desiredNumberScheduled: 1
  numberAvailable: 1
  numberMisscheduled: 0
  numberReady: 1
  observedGeneration: 1
  updatedNumberScheduled: 1
---
kind: DaemonSet
metadata:
  annotations: (left out)
  creationTimestamp: '2027-01-01T05:28:16Z'
  generation: 1
  labels:
    app.kubernetes.io/managed-by: kubevet
    kubevet.dev/run: 47897f20
    kubevet.dev/sandbox: kubevet-47897f20-1
  name: kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset
  namespace: kube-system
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: kubevet-47897f20-1-expiry
    uid: 1ea6e661-8c89-4b62-9f97-3343de4216d5
  resourceVersion: '459'
  uid: 3a73852b-c8b0-4996-9928-54712907b15d
spec:
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset
  template:
    metadata:
      labels:
        app: kubevet-47897f20-1-aadc-nvidia-device-plugin-daemonset
        app.kubernetes.io/managed-by: kubevet
        kubevet.dev/run: 47897f20
        kubevet.dev/sandbox: kubevet-47897f20-1
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: karpenter.k8s.aws/instance-gpu-manufacturer
                operator: In
                values:
                - nvidia
              - key: lab.invalid/gpus
                operator: DoesNotExist
            - matchExpressions:
              - key: kubernetes.azure.com/accelerator
                operator: In
                values:
                - nvidia
      containers:
      - env:
        - name: DEVICE_LIST_STRATEGY
        image: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
        imagePullPolicy: IfNotPresent
        name: plugin
        resources: {}
        securityContext:
          privileged: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /var/lib/kubelet/device-plugins
          name: sockets
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubevet.dev/sandbox: kubevet-47897f20-1
      priorityClassName: system-node-critical
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      tolerations:
      - effect: NoSchedule
        key: nvidia.com/gpu
        operator: Exists
      - effect: NoSchedule
        key: sku
        value: gpu
      - key: kubevet.dev/pool
        value: kubevet-47897f20-1
      volumes:
      - hostPath:
          path: /var/lib/kubelet/device-plugins
          type: ''
        name: sockets
  updateStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
    type: RollingUpdate
status:
  currentNumberScheduled: 1
  desiredNumberScheduled: 1
  numberMisscheduled: 0
  numberReady: 0
  numberUnavailable: 1
  observedGeneration: 1
  updatedNumberScheduled: 1
---
kind: Deployment
metadata:
  annotations:
    deployment.kubernetes.io/revision: '1'
    kubevet.dev/expires: '2027-01-01T06:58:15Z'
  creationTimestamp: '2027-01-01T05:28:16Z'
  generation: 1
  labels:
    app.kubernetes.io/managed-by: kubevet
    kubevet.dev/run: 47897f20
    kubevet.dev/sandbox: kubevet-47897f20-1
  name: workload
  namespace: kubevet-47897f20-1
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: expiry
    uid: 32ea1c78-04ef-4b2b-9cbd-4f786fa3d430
  resourceVersion: '409'
  uid: 7f40dff3-1b9b-41d4-9dc7-48836df531cb
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: workload
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      annotations:
        consul.hashicorp.com/connect-inject: 'false'
        linkerd.io/inject: disabled
      labels:
        app: workload
        app.kubernetes.io/managed-by: kubevet
        kubevet.dev/run: 47897f20
        kubevet.dev/sandbox: kubevet-47897f20-1
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: 'false'
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: karpenter.sh/nodepool
                operator: In
                values:
                - kubevet-47897f20-1
      automountServiceAccountToken: false
      containers:
      - command:
        - sleep
        - '86400'
        image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          exec:
            command:
            - sleep
            - '0'
          failureThreshold: 10000
          periodSeconds: 300
          successThreshold: 1
          timeoutSeconds: 20
        name: main
        readinessProbe:
          exec:
            command:
            - sleep
            - '0'
          failureThreshold: 10000
          periodSeconds: 5
          successThreshold: 1
          timeoutSeconds: 20
        resources:
          limits:
            cpu: 200m
            memory: 1Gi
            nvidia.com/gpu: '1'
          requests:
            cpu: 10m
            memory: 16Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      initContainers:
      - command:
        - sh
        - -c
        - "# Usage: devices RESOURCE. Reports \"devices:\" and the id of each one that this container sees.\n# Fails if the vendor's tool is there but cannot talk to its driver. Without the tool, the device files tell.\ndev=${DEV:-/dev}\nask() {\n  command -v \"$1\" >/dev/null || { echo \"$without_tool\" && return 0; }\n  answer=$(\"$@\" 2>&1) && echo \"$answer\" && return 0\n  case $answer in *\"No devices\"*) return 0 ;; esac\n  echo \"$1 failed: $answer\" >&2\n  return 1\n}\nfiles() { for path in \"$@\"; do [ ! -e \"$path\" ] || echo \"$path\"; done; }\n# A GPU that MIG has cut is listed above its slices, and only those count.\nids() {\n  gpu=\n  while read -r line; do\n    id=${line##*UUID: } && id=${id%)}\n    case $id in\n      MIG-*) gpu= && echo \"$id\" ;;\n      GPU-* | /*) echo \"$gpu\" && gpu=$id ;;\n    esac\n  done\n  echo \"$gpu\"\n}\ncase $1 in\n  nvidia.com/gpu)\n    without_tool=$(files \"$dev\"/nvidia[0-9]*)\n    listing=$(ask nvidia-smi -L) && found=$(echo \"$listing\" | ids) ;;\n  habana.ai/gaudi)\n    without_tool=$(files \"$dev\"/accel/accel[0-9]* \"$dev\"/hl[0-9]*)\n    found=$(ask hl-smi -Q bus_id -f csv,noheader) ;;\n  aws.amazon.com/neuron*) found=$(files \"$dev\"/neuron[0-9]*) ;;\n  amd.com/gpu) found=$([ ! -e \"$dev/kfd\" ] || files \"$dev\"/dri/renderD*) ;;\n  vpc.amazonaws.com/efa) found=$(files \"$dev\"/infiniband/uverbs*) ;;\n  *) echo \"no probe for $1\" >&2 && false ;;\nesac || exit 1\necho devices: $found | tee \"${REPORT:-/dev/termination-log}\"\n"
        - devices
        - nvidia.com/gpu
        image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
        imagePullPolicy: IfNotPresent
        name: devices
        resources:
          limits:
            cpu: 200m
            memory: 1Gi
            nvidia.com/gpu: '1'
          requests:
            cpu: 10m
            memory: 16Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      - command:
        - sh
        - -c
        - '# Reports "driver:" and the version of NVIDIA''s. It never fails: other probes judge the GPU.

          version=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || version=

          echo "driver: $(echo "$version" | head -n 1)" | tee "${REPORT:-/dev/termination-log}"

          '
        - driver
        image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
        imagePullPolicy: IfNotPresent
        name: driver
        resources:
          limits:
            cpu: 200m
            memory: 1Gi
            nvidia.com/gpu: '1'
          requests:
            cpu: 10m
            memory: 16Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      - image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
        imagePullPolicy: IfNotPresent
        name: calculation
        resources:
          limits:
            cpu: 200m
            memory: 1Gi
            nvidia.com/gpu: '1'
          requests:
            cpu: 10m
            memory: 16Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        karpenter.sh/nodepool: kubevet-47897f20-1
      priorityClassName: kubevet-47897f20-1
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext:
        fsGroup: 65534
        runAsGroup: 65534
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile:
          type: RuntimeDefault
      serviceAccount: default
      serviceAccountName: default
      terminationGracePeriodSeconds: 1
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
      - key: kubevet.dev/pool
        value: kubevet-47897f20-1
status:
  conditions:
  - lastTransitionTime: '2027-01-01T05:28:16Z'
    lastUpdateTime: '2027-01-01T05:28:16Z'
    message: Deployment does not have minimum availability.
    reason: MinimumReplicasUnavailable
    status: 'False'
    type: Available
  - lastTransitionTime: '2027-01-01T05:28:16Z'
    lastUpdateTime: '2027-01-01T05:28:16Z'
    message: ReplicaSet "workload-58744f6777" is progressing.
    reason: ReplicaSetUpdated
    status: 'True'
    type: Progressing
  observedGeneration: 1
  replicas: 1
  unavailableReplicas: 1
  updatedReplicas: 1
---
kind: Job
metadata:
  annotations:
    kubevet.dev/expires: '2027-01-01T06:58:15Z'
  creationTimestamp: '2027-01-01T05:28:15Z'
  generation: 1
  labels:
    app.kubernetes.io/managed-by: kubevet
    kubevet.dev/run: 47897f20
    kubevet.dev/sandbox: kubevet-47897f20-1
  name: expiry
  namespace: kubevet-47897f20-1
  resourceVersion: '385'
  uid: 32ea1c78-04ef-4b2b-9cbd-4f786fa3d430
spec:
  activeDeadlineSeconds: 5400
  backoffLimit: 6
  completionMode: NonIndexed
  manualSelector: false
  parallelism: 0
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 32ea1c78-04ef-4b2b-9cbd-4f786fa3d430
  suspend: false
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
        consul.hashicorp.com/connect-inject: 'false'
        karpenter.sh/do-not-disrupt: 'true'
        linkerd.io/inject: disabled
      labels:
        app: expiry
        app.kubernetes.io/managed-by: kubevet
        batch.kubernetes.io/controller-uid: 32ea1c78-04ef-4b2b-9cbd-4f786fa3d430
        batch.kubernetes.io/job-name: expiry
        controller-uid: 32ea1c78-04ef-4b2b-9cbd-4f786fa3d430
        job-name: expiry
        kubevet.dev/run: 47897f20
        kubevet.dev/sandbox: kubevet-47897f20-1
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: 'false'
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: kubernetes.io/os
                operator: In
                values:
                - linux
              - key: eks.amazonaws.com/nodegroup
                operator: In
                values:
                - system
      automountServiceAccountToken: false
      containers:
      - command:
        - sleep
        - '86400'
        image: registry.k8s.io/e2e-test-images/busybox:1.36.1-1
        imagePullPolicy: IfNotPresent
        livenessProbe:
          exec:
            command:
            - sleep
            - '0'
          failureThreshold: 10000
          periodSeconds: 300
          successThreshold: 1
          timeoutSeconds: 20
        name: main
        readinessProbe:
          exec:
            command:
            - sleep
            - '0'
          failureThreshold: 10000
          periodSeconds: 5
          successThreshold: 1
          timeoutSeconds: 20
        resources:
          limits:
            cpu: 200m
            memory: 128Mi
          requests:
            cpu: 10m
            memory: 16Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      nodeSelector:
        eks.amazonaws.com/nodegroup: system
        kubernetes.io/os: linux
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext:
        fsGroup: 65534
        runAsGroup: 65534
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile:
          type: RuntimeDefault
      serviceAccount: default
      serviceAccountName: default
      terminationGracePeriodSeconds: 1
  ttlSecondsAfterFinished: 0
status:
  ready: 0
  startTime: '2027-01-01T05:28:15Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  creationTimestamp: '2027-01-01T05:28:13Z'
  finalizers:
  - karpenter.k8s.aws/termination
  generation: 1
  name: default
  resourceVersion: '128'
  uid: 909d1381-4bad-4fbf-b60a-3e299c4949ae
spec:
  amiSelectorTerms:
  - alias: al2023@latest
  blockDeviceMappings:
  - deviceName: /dev/xvda
    ebs:
      volumeSize: 100Gi
  role: kubevet-lab-node
  securityGroupSelectorTerms:
  - tags:
      karpenter.sh/discovery: kubevet-lab
  subnetSelectorTerms:
  - tags:
      karpenter.sh/discovery: kubevet-lab
  userData: (left out)
status:
  amis:
  - id: ami-0al2023
    requirements:
    - key: kubernetes.io/arch
      operator: In
      values:
      - amd64
  - id: ami-0al2023
    requirements:
    - key: kubernetes.io/arch
      operator: In
      values:
      - arm64
  conditions:
  - lastTransitionTime: '2027-01-01T05:28:14Z'
    message: ''
    reason: AMIsReady
    status: 'True'
    type: AMIsReady
  - lastTransitionTime: '2027-01-01T05:28:14Z'
    message: ''
    reason: SubnetsReady
    status: 'True'
    type: SubnetsReady
  - lastTransitionTime: '2027-01-01T05:28:14Z'
    message: ''
    reason: Ready
    status: 'True'
    type: Ready
  securityGroups:
  - id: sg-0cluster
  - id: sg-0nodes
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.sh/nodepool-hash: '3081705117'
  creationTimestamp: '2027-01-01T05:28:16Z'
  finalizers:
  - karpenter.sh/termination
  generation: 1
  labels:
    karpenter.k8s.aws/instance-category: g
    karpenter.k8s.aws/instance-cpu: '4'
    karpenter.k8s.aws/instance-family: g4dn
    karpenter.k8s.aws/instance-generation: '4'
    karpenter.k8s.aws/instance-gpu-count: '1'
    karpenter.k8s.aws/instance-gpu-manufacturer: nvidia
    karpenter.k8s.aws/instance-memory: '16384'
    karpenter.k8s.aws/instance-size: xlarge
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: kubevet-47897f20-1
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    kubevet.dev/run: 47897f20
    kubevet.dev/sandbox: kubevet-47897f20-1
    node.kubernetes.io/instance-type: g4dn.xlarge
    topology.kubernetes.io/zone: us-east-1a
  name: kubevet-47897f20-1-0a4d3
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: kubevet-47897f20-1
    uid: 6217f7a1-3eb8-4d24-916c-d40fadf7e00b
  resourceVersion: '446'
  uid: 05371a97-a62f-481e-9c0d-373f1c5acd7f
spec:
  expireAfter: 5400s
  nodeClassRef:
    group: karpenter.k8s.aws
    kind: EC2NodeClass
    name: default
  requirements:
  - key: kubernetes.io/os
    operator: In
    values:
    - linux
  - key: kubernetes.io/arch
    operator: In
    values:
    - amd64
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: karpenter.k8s.aws/instance-gpu-manufacturer
    operator: In
    values:
    - nvidia
  - key: karpenter.k8s.aws/instance-family
    operator: NotIn
    values:
    - g6f
  - key: karpenter.k8s.aws/instance-category
    operator: NotIn
    values:
    - p
    - dl
  - key: karpenter.k8s.aws/instance-cpu
    operator: Lt
    values:
    - '17'
  - key: karpenter.k8s.aws/instance-gpu-manufacturer
    operator: In
    values:
    - nvidia
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - g4dn.xlarge
    - g6.xlarge
    - g5.xlarge
  resources:
    requests:
      cpu: '0.010'
      memory: '16777216'
      nvidia.com/gpu: '1'
  startupTaints: []
  taints:
  - effect: NoSchedule
    key: nvidia.com/gpu
    value: 'true'
  - effect: NoSchedule
    key: kubevet.dev/pool
    value: kubevet-47897f20-1
  terminationGracePeriod: 600s
status:
  allocatable:
    cpu: 3930m
    memory: 15710Mi
    nvidia.com/gpu: '1'
    pods: '29'
    vpc.amazonaws.com/pod-eni: '39'
  capacity:
    cpu: '4'
    memory: 16384Mi
    nvidia.com/gpu: '1'
    pods: '29'
    vpc.amazonaws.com/pod-eni: '39'
  conditions:
  - lastTransitionTime: '2027-01-01T05:28:16Z'
    message: ''
    reason: Launched
    status: 'True'
    type: Launched
  - lastTransitionTime: '2027-01-01T05:28:16Z'
    message: ''
    reason: Registered
    status: 'True'
    type: Registered
  - lastTransitionTime: '2027-01-01T05:28:16Z'
    message: Resource "nvidia.com/gpu" was requested but not registered
    reason: ResourceNotRegistered
    status: Unknown
    type: Initialized
  imageID: ami-0al2023
  nodeName: ip-0002
  providerID: aws:///us-east-1a/i-05371a97
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  creationTimestamp: '2027-01-01T05:28:13Z'
  generation: 1
  name: gpu
  resourceVersion: '136'
  uid: 5e4fd62e-e454-425c-9381-2bf8fe332128
spec:
  disruption:
    consolidateAfter: 0s
    consolidationPolicy: WhenEmpty
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: default
      requirements:
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: karpenter.k8s.aws/instance-gpu-manufacturer
        operator: In
        values:
        - nvidia
      taints:
      - effect: NoSchedule
        key: nvidia.com/gpu
        value: 'true'
status:
  conditions:
  - lastTransitionTime: '2027-01-01T05:28:14Z'
    message: ''
    reason: NodeClassReady
    status: 'True'
    type: NodeClassReady
  - lastTransitionTime: '2027-01-01T05:28:14Z'
    message: ''
    reason: Ready
    status: 'True'
    type: Ready
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  annotations:
    kubevet.dev/expires: '2027-01-01T06:58:15Z'
  creationTimestamp: '2027-01-01T05:28:15Z'
  generation: 2
  labels:
    app.kubernetes.io/managed-by: kubevet
    kubevet.dev/run: 47897f20
    kubevet.dev/sandbox: kubevet-47897f20-1
  name: kubevet-47897f20-1
  ownerReferences:
  - apiVersion: v1
    kind: Namespace
    name: kubevet-47897f20-1
    uid: 71e1490c-0b05-4c84-8cee-39740f3c1f5d
  resourceVersion: '414'
  uid: 6217f7a1-3eb8-4d24-916c-d40fadf7e00b
spec:
  disruption:
    budgets:
    - nodes: 100%
    consolidateAfter: 10m
    consolidationPolicy: WhenEmpty
  limits:
    cpu: 4
    nodes: 1
    nvidia.com/gpu: 1
  template:
    metadata:
      labels:
        kubevet.dev/run: 47897f20
        kubevet.dev/sandbox: kubevet-47897f20-1
    spec:
      expireAfter: 5400s
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: default
      requirements:
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - on-demand
      - key: karpenter.k8s.aws/instance-gpu-manufacturer
        operator: In
        values:
        - nvidia
      - key: karpenter.k8s.aws/instance-family
        operator: NotIn
        values:
        - g6f
      - key: karpenter.k8s.aws/instance-category
        operator: NotIn
        values:
        - p
        - dl
      - key: karpenter.k8s.aws/instance-cpu
        operator: Lt
        values:
        - '17'
      - key: karpenter.k8s.aws/instance-gpu-manufacturer
        operator: In
        values:
        - nvidia
      startupTaints: []
      taints:
      - effect: NoSchedule
        key: nvidia.com/gpu
        value: 'true'
      - effect: NoSchedule
        key: kubevet.dev/pool
        value: kubevet-47897f20-1
      terminationGracePeriod: 600s
status:
  conditions:
  - lastTransitionTime: '2027-01-01T05:28:15Z'
    message: ''
    reason: NodeClassReady
    status: 'True'
    type: NodeClassReady
  - lastTransitionTime: '2027-01-01T05:28:15Z'
    message: ''
    reason: Ready
    status: 'True'
    type: Ready
