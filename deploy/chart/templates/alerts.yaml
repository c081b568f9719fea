{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: kubevet
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "kubevet.labels" . | fromYaml) .Values.alerts.labels | toJson }}
spec:
  {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
