# The node's first process: hides the host, then runs containerd and the kubelet until one exits.
# node_keeper.py starts it in the run's folder, inside the node's cgroups and namespaces.
set -euo pipefail
programs=$1

if [ $$ != 1 ]; then
  echo "Outside namespaces of its own, this script would change the host. Use harness.py." >&2
  exit 1
fi

hostname real-node

# With the run's folder and the programs at fixed paths, the files in config/ need no rendering.
mount --no-mtab -t tmpfs tmpfs /run # or mount makes /run/mount on the host
mkdir /run/node /run/programs
mount --bind "$PWD" /run/node
mount --bind -o ro "$programs" /run/programs
cd /run/node
layout=$(stat --file-system --format=%T /sys/fs/cgroup)
for folder in /var/log /var/lib /sys/fs/cgroup; do
  mount -t tmpfs tmpfs $folder
done

# Mounted afresh, each hierarchy has the node's cgroup as its root.
if [ "$layout" = cgroup2fs ]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  # A cgroup that holds a process cannot give controllers to its children.
  mkdir /sys/fs/cgroup/init
  echo 1 >/sys/fs/cgroup/init/cgroup.procs
  sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  limit=$(</sys/fs/cgroup/memory.max)
else
  while IFS=: read -r _ controllers _; do
    if [ -n "$controllers" ]; then
      mkdir "/sys/fs/cgroup/${controllers#name=}"
      mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/${controllers#name=}"
    fi
  done </proc/self/cgroup
  limit=$(</sys/fs/cgroup/memory/memory.limit_in_bytes)
fi

cover() {
  cat >"/run/${1##*/}"
  mount --bind "/run/${1##*/}" "$1"
}

# No namespace holds these, and the kubelet overwrites any that has another value
# (kubernetes 1.34, pkg/kubelet/cm/container_manager_linux.go).
cover /proc/sys/vm/overcommit_memory <<<1
cover /proc/sys/vm/panic_on_oom <<<0
cover /proc/sys/kernel/panic <<<10
cover /proc/sys/kernel/panic_on_oops <<<1
cover /proc/sys/kernel/keys/root_maxkeys <<<1000000
cover /proc/sys/kernel/keys/root_maxbytes <<<25000000

# The kubelet takes MemTotal for the node's capacity.
sed "s/^MemTotal:.*/MemTotal: $((limit / 1024)) kB/" /proc/meminfo | cover /proc/meminfo

mount --make-rshared /

export PATH=/run/programs:$PATH
# In GPU mode, NVIDIA's runtime finds its configuration by this variable.
XDG_CONFIG_HOME=/run/node/config containerd --config config/containerd.toml &
# ctr waits for containerd's socket.
for image in images/*.tar; do
  ctr --connect-timeout 60s --namespace k8s.io images import --no-unpack "$image"
done
kubelet --config config/kubelet.yaml --kubeconfig kubeconfig --node-ip 192.0.2.1 \
  --root-dir /run/node/kubelet &
wait -n
