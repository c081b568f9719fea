apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration

# As on EKS (awslabs/amazon-eks-ami, nodeadm/internal/kubelet/config.go).
evictionHard:
  memory.available: 100Mi
  nodefs.available: 10%
  nodefs.inodesFree: 5%
# For the threshold scenarios to read. Free disk stays far above it.
evictionSoft: {nodefs.available: 11%}
evictionSoftGracePeriod: {nodefs.available: 1h}
evictionPressureTransitionPeriod: 30s
volumeStatsAggPeriod: 5s

# The API server has no client certificate to show. The port is in a private network namespace.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}

containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
# Nothing answers there, but without an address every pod gets a Warning event.
clusterDNS: [10.96.0.10]
# The image could not be pulled again.
imageGCHighThresholdPercent: 100
podLogsDir: /run/node/logs
volumePluginDir: /run/node/volume-plugins
