apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubevet
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kubevet.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
