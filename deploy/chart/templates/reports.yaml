{{- /* `lookup` gives nothing under `helm template`, so only Helm's own install checks this. */}}
{{- if not (or .Values.reports.storageClass (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "kubevet-reports")) }}
{{- with lookup "storage.k8s.io/v1" "StorageClass" "" "" }}
{{- $names := list }}
{{- $hasDefault := false }}
{{- range .items }}
{{- $names = append $names .metadata.name }}
{{- if eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true" }}
{{- $hasDefault = true }}
{{- end }}
{{- end }}
{{- if not $hasDefault }}
{{- fail (printf "The cluster has no default StorageClass, so set `reports.storageClass`. Its classes are: %s." (join ", " $names | default "none")) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: kubevet-reports
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kubevet.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  {{- with .Values.reports.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote .Values.reports.size }}}
