{{- if .Values.settings }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubevet-settings
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kubevet.labels" . | nindent 4 }}
data:
  kubevet.toml: {{ toJson .Values.settings }}
{{- end }}
