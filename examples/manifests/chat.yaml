apiVersion: v1
kind: ConfigMap
metadata: {name: chat-template, namespace: inference}
data:
  chat.jinja: |
    {% for message in messages %}{{ message.role }}: {{ message.content }}
    {% endfor %}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat, namespace: inference}
spec:
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: server
          image: registry.example/chat:4.2
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts: [{name: template, mountPath: /etc/chat}]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: template, configMap: {name: chat-template}}
