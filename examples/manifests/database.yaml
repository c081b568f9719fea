apiVersion: apps/v1
kind: Deployment
metadata: {name: database, namespace: shop}
spec:
  replicas: 1
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: database
          image: registry.k8s.io/e2e-test-images/busybox:1.36.1-1
          command: [httpd, -f, -p, "5432", -h, /etc]
          readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 2}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-billing, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: database}
  ingress:
    - from: [{podSelector: {matchLabels: {app: billing}}}]
