{{/* No object has the label managed-by=kubevet, which marks what `kubevet sweep` may remove. */}}
{{- define "kubevet.labels" -}}
app.kubernetes.io/name: kubevet
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The fields that every pod's spec has. */}}
{{- define "kubevet.pod" -}}
serviceAccountName: kubevet
restartPolicy: Never
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
nodeSelector: {{ toJson .Values.nodeSelector }}
{{- range .Values.tolerations }}
{{- if or (not .key) (hasPrefix "kubevet.dev/" (toString .key)) }}
{{- fail "Each of `tolerations` needs a key, and not one of kubevet.dev. Otherwise kubevet's own pod could land on a node that kubevet drains." }}
{{- end }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- /* A new volume belongs to root. OpenShift assigns a group, and refuses any other. */}}
  {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  fsGroup: 65534
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
{{- end }}

{{/* The fields that every container has. */}}
{{- define "kubevet.container" -}}
name: kubevet
image: {{ required "Set `image` to the image that you built from kubevet's Dockerfile." .Values.image | quote }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The spec of the Job that runs the suite. It takes `root`, `context`, and the values of `job`. */}}
{{- define "kubevet.run" -}}
{{- $values := .root.Values -}}
{{- if and $values.kubeconfigSecret (eq .context "in-cluster") }}
{{- fail "With `kubeconfigSecret`, set `context` to a context of that kubeconfig." }}
{{- end }}
{{- /* A second try would launch the nodes again, and could turn a failure into a pass. */ -}}
backoffLimit: 0
activeDeadlineSeconds: {{ int .job.activeDeadlineSeconds }}
template:
  metadata:
    labels:
      {{- include "kubevet.labels" .root | nindent 6 }}
    annotations:
      karpenter.sh/do-not-disrupt: "true"
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
  spec:
    {{- include "kubevet.pod" .root | nindent 4 }}
    automountServiceAccountToken: {{ not $values.kubeconfigSecret }}
    terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
    {{- /* As process 1, kubevet would miss a SIGTERM that comes while Python starts. */}}
    shareProcessNamespace: true
    containers:
      - {{ include "kubevet.container" .root | indent 8 | trim }}
        args:
          - run
          - {{ printf "--context=%s" .context | quote }}
          {{- if $values.settings }}
          - -Dsettings=/etc/kubevet/kubevet.toml
          {{- end }}
          - -Dreports=/reports
          - -Dkeep_runs={{ int $values.reports.keepRuns }}
          {{- range .job.args }}
          - {{ quote . }}
          {{- end }}
        terminationMessagePolicy: FallbackToLogsOnError
        env:
          - name: KUBEVET_NODE
            valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          {{- if $values.kubeconfigSecret }}
          - {name: KUBECONFIG, value: /etc/kubeconfig/config}
          {{- end }}
          {{- range $values.env }}
          - {{ toJson . }}
          {{- end }}
        volumeMounts:
          - {name: scratch, mountPath: /tmp}
          - {name: reports, mountPath: /reports}
          {{- if $values.settings }}
          - {name: settings, mountPath: /etc/kubevet}
          {{- end }}
          {{- if $values.kubeconfigSecret }}
          - {name: kubeconfig, mountPath: /etc/kubeconfig}
          {{- end }}
    volumes:
      - {name: scratch, emptyDir: {}}
      - {name: reports, persistentVolumeClaim: {claimName: kubevet-reports}}
      {{- if $values.settings }}
      - {name: settings, configMap: {name: kubevet-settings}}
      {{- end }}
      {{- with $values.kubeconfigSecret }}
      - {name: kubeconfig, secret: {secretName: {{ quote . }}}}
      {{- end }}
{{- end }}
