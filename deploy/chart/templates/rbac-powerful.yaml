{{- if and .Values.rbac.create .Values.rbac.powerful (not .Values.kubeconfigSecret) }}
# Written by `make generated` from the rights in kubevet/; do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubevet-powerful-kubelets
  labels: {kubevet.dev/part-of: kubevet-powerful}
rules:
- apiGroups: ['']
  resources: [nodes/proxy]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubevet-powerful-others
  labels: {kubevet.dev/part-of: kubevet-powerful}
rules:
- apiGroups: ['']
  resources: [pods/exec]
  verbs: [get, create]
- apiGroups: ['']
  resources: [pods/ephemeralcontainers]
  verbs: [patch]
- apiGroups: ['']
  resources: [nodes]
  verbs: [patch, create, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [resourceflavors]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [nodes/status]
  verbs: [patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  verbs: [get, list, watch, create, delete, bind, escalate]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterrolebindings]
  verbs: [get, list, watch, create, delete]
- apiGroups: ['']
  resources: [configmaps]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kubevet-powerful}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {kubevet.dev/part-of: kubevet-powerful}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubevet-powerful}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubevet-powerful}
subjects:
- {kind: ServiceAccount, name: kubevet, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kubevet-powerful, namespace: kube-system}
rules:
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [patch]
  resourceNames: [aws-node]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kubevet-powerful, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubevet-powerful}
subjects:
- {kind: ServiceAccount, name: kubevet, namespace: {{ quote .Release.Namespace }}}
{{- end }}
