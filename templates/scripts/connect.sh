# Usage: connect HOST PORT. Reports "connected", "blocked", or "unresolved" if the name has no address.
# A new interface may drop its first packets.
command -v nc >/dev/null || { echo "the image has no nc" >&2 && exit 1; }
try() { nc -z -w 5 "$1" "$2"; }
# Some builds of busybox lack -z.
case $(nc -z 2>&1 </dev/null) in *"option -- "*z*) try() { nc -w 5 "$1" "$2" -e true; } ;; esac
for _ in 1 2 3; do
  if said=$(try "$1" "$2" 2>&1); then result=connected && break; fi
  case $said in
    *"bad address"* | *getaddrinfo* | *resolv* | *resolution* | *"not known"* | *"lookup failed"*)
      result=unresolved ;;
    *[Uu]sage:* | *" option"* | *"bad port"*) echo "nc failed: $said" >&2 && exit 1 ;;
    *) result=blocked ;;
  esac
done
echo "$result $1:$2" | tee "${REPORT:-/dev/termination-log}"
