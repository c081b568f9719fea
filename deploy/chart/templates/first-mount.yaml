{{- /*
Most claims stay Pending until a pod mounts them. `helm --wait` and Argo CD wait for the claim, and
only then start a hook, so the gate cannot be that pod. This Job also shows, before the first night,
that the image can be pulled and the volume written. A Job's pod cannot be changed, so the Job is
named after it.
*/}}
{{- define "kubevet.firstMount" -}}
{{ include "kubevet.pod" . }}
automountServiceAccountToken: false
containers:
  - {{ include "kubevet.container" . | indent 4 | trim }}
    command: [sh, -ec, 'kubevet --version; rm "$(mktemp -p /reports)"']
    volumeMounts: [{name: reports, mountPath: /reports}]
volumes: [{name: reports, persistentVolumeClaim: {claimName: kubevet-reports}}]
{{- end }}
{{- $pod := include "kubevet.firstMount" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: kubevet-first-mount-{{ sha256sum $pod | trunc 8 }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kubevet.labels" . | nindent 4 }}
spec:
  backoffLimit: 2
  template:
    spec:
      {{- $pod | nindent 6 }}
