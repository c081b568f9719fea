# Usage: devices RESOURCE. Reports "devices:" and the id of each one that this container sees.
# Fails if the vendor's tool is there but cannot talk to its driver. Without the tool, the device files tell.
dev=${DEV:-/dev}
list() {
  command -v "$1" >/dev/null || { echo "$without_tool" && return 0; }
  ask "$@" && echo "$said" && return 0
  case $said in *"No devices"*) return 0 ;; esac
  echo "$1 failed: $said" >&2
  return 1
}
files() { for path in "$@"; do [ ! -e "$path" ] || echo "$path"; done; }
# A GPU that MIG has cut is listed above its slices, and only those count.
ids() {
  gpu=
  while read -r line; do
    id=${line##*UUID: } && id=${id%)}
    case $id in
      MIG-*) gpu= && echo "$id" ;;
      GPU-* | /*) echo "$gpu" && gpu=$id ;;
    esac
  done
  echo "$gpu"
}
case $1 in
  nvidia.com/gpu)
    without_tool=$(files "$dev"/nvidia[0-9]*)
    listing=$(list nvidia-smi -L) && found=$(echo "$listing" | ids) ;;
  habana.ai/gaudi)
    without_tool=$(files "$dev"/accel/accel[0-9]* "$dev"/hl[0-9]*)
    found=$(list hl-smi -Q bus_id -f csv,noheader) ;;
  aws.amazon.com/neuron*) found=$(files "$dev"/neuron[0-9]*) ;;
  amd.com/gpu) found=$([ ! -e "$dev/kfd" ] || files "$dev"/dri/renderD*) ;;
  vpc.amazonaws.com/efa) found=$(files "$dev"/infiniband/uverbs*) ;;
  *) echo "no probe for $1" >&2 && false ;;
esac || exit
echo devices: $found | tee "${REPORT:-/dev/termination-log}"
