apiVersion: batch/v1
kind: Job
metadata: {name: training}
spec:
  parallelism: 3
  completions: 3
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.k8s.io/e2e-test-images/busybox:1.36.1-1
          command: [sh, -c, "echo loss converged"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
