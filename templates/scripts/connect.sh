# Usage: connect HOST PORT [NAMESPACE]. Reports "connected", "blocked", or "unresolved" if the name
# has no address. With NAMESPACE, a short name means what it does to a pod there.
host=$1
[ -z "$3" ] || ! resolves "$1.$3.$(cluster_domain)" || host=$1.$3.$(cluster_domain)
# A new interface may drop its first packets.
for _ in 1 2 3; do
  if connects "$host" "$2" 5; then result=connected && break; fi
  case $said in
    *"bad address"* | *getaddrinfo* | *resolv* | *resolution* | *"not known"* | *"lookup failed"*)
      result=unresolved ;;
    *) result=blocked ;;
  esac
done
echo "$result $1:$2" | tee "${REPORT:-/dev/termination-log}"
