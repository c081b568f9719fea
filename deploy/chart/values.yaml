# The image that you built from kubevet's Dockerfile. It is required, since none is published.
image: ""
imagePullSecrets: []

# The text of a settings file, as from `--set-file settings=kubevet.toml`. It is stored in a
# ConfigMap, so give a credential through `env`, and refer to it in `args` as $(NAME).
settings: ""
env: []

# The cluster to judge. If this is empty, the CronJob and a gate of the kind Job judge the cluster
# that they run in, and an analysis must name the cluster in its argument `context`.
context: ""
# A Secret with a kubeconfig under the key `config`, to judge another cluster. The pods then get
# no role and no token in this cluster.
kubeconfigSecret: ""

rbac:
  create: true
  # Also bind the role kubevet-powerful, without which some scenarios skip.
  powerful: false
serviceAccount:
  annotations: {}

reports:
  # If this is empty, the cluster needs a default StorageClass. A claim's class cannot be changed.
  storageClass: ""
  size: 2Gi
  keepRuns: 30

nightly:
  enabled: true
  schedule: "17 3 * * *"
  timeZone: ""
  args: [--jobs=4, --tags=@smoke, -Dfail_on=regression]
  activeDeadlineSeconds: 7200

gate:
  # Job is a hook of Helm and Argo CD. AnalysisTemplate and ClusterAnalysisTemplate are for
  # Argo Rollouts and Kargo. If this is empty, there is no gate.
  kind: ""
  args: [--jobs=4, --tags=@smoke, -Dfail_on=regression]
  activeDeadlineSeconds: 7200

# A PrometheusRule, which needs the Prometheus Operator.
alerts:
  enabled: false
  labels: {}
# A ConfigMap, which Grafana's sidecar finds by its labels.
dashboard:
  enabled: true
  labels: {grafana_dashboard: "1"}

# After SIGTERM a run tears down, which takes up to the setting timeouts.teardown.
terminationGracePeriodSeconds: 960
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
nodeSelector: {kubernetes.io/os: linux}
# Each needs a key, so that the pods stay off the nodes that kubevet drains.
tolerations: []
