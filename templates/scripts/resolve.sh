# Reports "resolved" or "unresolved", for the API server's name in the cluster's own domain.
name=kubernetes.default.$(cluster_domain)
result=unresolved
for _ in 1 2 3; do
  if resolves "$name"; then result=resolved && break; fi
done
echo "$result $name" | tee "${REPORT:-/dev/termination-log}"
