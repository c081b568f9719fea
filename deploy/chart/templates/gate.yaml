{{- if eq .Values.gate.kind "Job" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: kubevet-gate
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kubevet.labels" . | nindent 4 }}
  annotations:
    {{- /* Argo CD runs no test hook of Helm's, and ignores Helm's hooks once it finds its own. */}}
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  {{- include "kubevet.run" (dict "root" . "job" .Values.gate "context" (.Values.context | default "in-cluster")) | nindent 2 }}
{{- else if .Values.gate.kind }}
apiVersion: argoproj.io/v1alpha1
kind: {{ .Values.gate.kind }}
metadata:
  name: kubevet
  {{- if eq .Values.gate.kind "AnalysisTemplate" }}
  namespace: {{ quote .Release.Namespace }}
  {{- end }}
  labels:
    {{- include "kubevet.labels" . | nindent 4 }}
spec:
  {{- /* Kargo's Job seldom runs in the cluster of its Stage, so in-cluster is no default here. */}}
  args:
    - name: context
      {{- with .Values.context }}
      value: {{ quote . }}
      {{- end }}
  metrics:
    - name: kubevet
      provider:
        job:
          spec:
            {{- include "kubevet.run" (dict "root" . "job" .Values.gate "context" "{{args.context}}") | nindent 12 }}
{{- end }}
