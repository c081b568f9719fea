# Reports "resolved" or "unresolved", for the API server's name in the cluster's own domain.
domain=$(tr ' ' '\n' <"${RESOLV_CONF:-/etc/resolv.conf}" | grep '^svc\.' | head -n 1)
name=kubernetes.default.${domain:-svc.cluster.local}
result=unresolved
for _ in 1 2 3; do
  # busybox's exit status fails a name that has only one of the two address families.
  if nslookup "$name" 2>/dev/null | grep -q '^Name:'; then result=resolved && break; fi
done
echo "$result $name" | tee "${REPORT:-/dev/termination-log}"
