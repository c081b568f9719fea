{{- if .Values.nightly.enabled }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: kubevet
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kubevet.labels" . | nindent 4 }}
spec:
  schedule: {{ quote .Values.nightly.schedule }}
  {{- with .Values.nightly.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- include "kubevet.run" (dict "root" . "job" .Values.nightly "context" (.Values.context | default "in-cluster")) | nindent 6 }}
{{- end }}
