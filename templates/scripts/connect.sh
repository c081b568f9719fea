# Usage: connect HOST PORT. Reports "connected" or "blocked". A new interface may drop its first packets.
result=blocked
for _ in 1 2 3; do
  if nc -z -w 5 "$1" "$2" 2>/dev/null; then result=connected && break; fi
done
echo "$result $1:$2" | tee "${REPORT:-/dev/termination-log}"
