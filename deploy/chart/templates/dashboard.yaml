{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubevet-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "kubevet.labels" . | fromYaml) .Values.dashboard.labels | toJson }}
data:
  kubevet.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
