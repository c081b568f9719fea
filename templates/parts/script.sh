# Every script begins with this. A tool that cannot run, or that a signal ends, says nothing about
# the cluster, so the script then exits with 126, which a run reports as an error of that probe.
broke() { echo "$*" >&2 && exit 126; }
# Leaves what the tool wrote in $said, and returns its status.
ask() {
  said=$("$@" 2>&1)
  status=$?
  [ "$status" -le 128 ] || broke "$1 died of signal $((status - 128)). $said"
  [ "$status" -lt 126 ] || broke "$1 cannot be run. $said"
  return "$status"
}
# The same, for a tool whose options differ between builds.
ask_with_options() {
  ask "$@" && return
  case $said in *[Uu]sage:* | *" option"* | *"bad port"*) broke "$1 refuses its arguments. $said" ;; esac
  return "$status"
}
# Usage: connects HOST PORT SECONDS. Some builds of busybox lack -z.
connects() {
  ask nc -z </dev/null
  case $said in
    *"option -- "*z*) ask_with_options nc -w "$3" "$1" "$2" -e true ;;
    *) ask_with_options nc -z -w "$3" "$1" "$2" ;;
  esac
}
cluster_domain() {
  domain=$(tr ' ' '\n' <"${RESOLV_CONF:-/etc/resolv.conf}" | grep '^svc\.' | head -n 1)
  echo "${domain:-svc.cluster.local}"
}
# busybox's exit status fails a name that has only one of the two address families.
resolves() {
  ask_with_options nslookup "$1"
  echo "$said" | grep -q '^Name:'
}
