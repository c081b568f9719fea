always:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: &coredns {name: coredns, namespace: kube-system}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: coredns}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
    subjects: [{kind: ServiceAccount, <<: *coredns}]
  # The addresses are GUARDED and DNS_SERVICE of network.py.
  - apiVersion: v1
    kind: ConfigMap
    metadata: *coredns
    data:
      Corefile: |
        cluster.local {
          kubernetes cluster.local
          ready
        }
        payments-db.lab.invalid {
          hosts {
            198.19.255.5 payments-db.lab.invalid
          }
        }
        . {
          template ANY ANY {
            rcode NXDOMAIN
          }
        }
  - apiVersion: v1
    kind: Service
    metadata: {name: kube-dns, namespace: kube-system}
    spec:
      clusterIP: 10.96.0.10
      selector: &dns {k8s-app: kube-dns}
      ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: *coredns
    spec:
      selector: {matchLabels: *dns}
      template:
        metadata: {labels: *dns}
        spec:
          serviceAccountName: coredns
          priorityClassName: system-cluster-critical
          nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
          tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
          containers:
            - name: coredns
              image: registry.lab.invalid/coredns:1
              args: [-conf, /etc/coredns/Corefile]
              readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 1, failureThreshold: 30}
              volumeMounts: [{name: config, mountPath: /etc/coredns}]
          volumes: [{name: config, configMap: {name: coredns}}]

storage-driver:
  apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  spec: {attachRequired: true, fsGroupPolicy: File}

# As in NVIDIA's own manifest, the plugin waits on a node that has no GPU, and does not crash.
plugin-variables: [{name: FAIL_ON_INIT_ERROR, value: "false"}]

# A hardened runtime shows every GPU only to a container with this capability.
exporter:
  securityContext: {capabilities: {add: [SYS_ADMIN]}}

claim-driver-account:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: &driver {name: claim-driver, namespace: kube-system}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: claim-driver}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: ServiceAccount, <<: *driver}]

claim-driver-pod:
  serviceAccountName: claim-driver
  volumes:
    - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
    - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
    - {name: cdi, hostPath: {path: /var/run/cdi}}
    - {name: driver, hostPath: {path: /}}

claim-driver-container:
  env:
    - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
    - {name: NVIDIA_DRIVER_ROOT, value: /}
    - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    - {name: NVIDIA_CDI_HOOK_PATH, value: /opt/nvidia/nvidia-cdi-hook}
    - {name: CDI_ROOT, value: /var/run/cdi}
    - {name: IMAGE_NAME, value: none}
  volumeMounts:
    - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
    - {name: plugins, mountPath: /var/lib/kubelet/plugins}
    - {name: cdi, mountPath: /var/run/cdi}
    - {name: driver, mountPath: /driver-root, readOnly: true}
