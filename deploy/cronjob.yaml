# Runs the smoke scenarios every night, inside the cluster that they judge. It keeps the last 30
# runs on a volume, and compares each with the one before. Apply rbac.yaml first, and name the
# image that you built from the Dockerfile. With Helm, use chart/. See docs/nightly.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: kubevet-reports
  namespace: kubevet
spec:
  # Without a default StorageClass, as on a new EKS cluster or Auto Mode, the pod stays Pending
  # until the next line names one.
  # storageClassName: gp3
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: kubevet
  namespace: kubevet
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 7200
      template:
        metadata:
          annotations:
            karpenter.sh/do-not-disrupt: "true"
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          serviceAccountName: kubevet
          restartPolicy: Never
          # On SIGTERM it tears down, which waits for the cloud to remove its nodes.
          terminationGracePeriodSeconds: 900
          nodeSelector: {kubernetes.io/os: linux}
          securityContext:
            runAsNonRoot: true  # as the image's user, or the one that OpenShift assigns
            # Where a new volume belongs to root, as on EKS, AKS and GKE, add the next line.
            # OpenShift assigns a group of its own, and refuses any other.
            # fsGroup: 65534
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: kubevet
              image: kubevet:latest
              args:
                - run
                - --jobs=4
                - --tags=@smoke
                - -D
                - context=in-cluster
                - -Dreports=/reports
                - -Dkeep_runs=30
                - -Dfail_on=regression
                # - -Ddisplay_name=staging
                # - -Dpushgateway=http://pushgateway.monitoring:9091
              env:
                - name: KUBEVET_NODE  # No scenario drains or fills this node.
                  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 1Gi}
              volumeMounts:
                - {name: scratch, mountPath: /tmp}
                - {name: reports, mountPath: /reports}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          volumes:
            - {name: scratch, emptyDir: {}}
            - {name: reports, persistentVolumeClaim: {claimName: kubevet-reports}}
