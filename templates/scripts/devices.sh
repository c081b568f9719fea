# Usage: devices RESOURCE [FILES | again]. Reports "devices:" and the id of each one that this container sees.
# Fails if the vendor's tool is there but cannot talk to its driver. Without the tool, the device files tell.
# FILES is a glob below /dev, for a resource that has no case here.
# With "again", as a readiness probe, it reports nothing, and fails if there is no device.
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
# nvidia-smi may still list a GPU that has fallen off the bus, and exit with 0. Only a reading shows it.
none_is_lost() {
  command -v nvidia-smi >/dev/null || return 0
  ask nvidia-smi --query-gpu=uuid,temperature.gpu --format=csv,noheader
  case $said in *"GPU is lost"* | *"requires reset"* | *"Unable to determine the device handle"*)
    echo "a GPU does not answer; nvidia-smi says: $said" >&2 && return 1 ;;
  esac
}
case $1 in
  nvidia.com/gpu)
    without_tool=$(files "$dev"/nvidia[0-9]*)
    listing=$(list nvidia-smi -L) && none_is_lost && found=$(echo "$listing" | ids) ;;
  habana.ai/gaudi)
    without_tool=$(files "$dev"/accel/accel[0-9]* "$dev"/hl[0-9]*)
    found=$(list hl-smi -Q bus_id -f csv,noheader) ;;
  amd.com/gpu) found=$([ ! -e "$dev/kfd" ] || files "$dev"/dri/renderD*) ;;
  *) [ -n "$2" ] || { echo "no probe for $1" >&2 && exit 1; }
    found=$(files "$dev"/$2) ;;
esac || exit
[ "$2" != again ] || { echo devices: ${found:-none}; [ -n "$(echo $found)" ]; exit; }
echo devices: $found | tee "${REPORT:-/dev/termination-log}"
