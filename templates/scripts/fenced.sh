# Succeeds once the API server is out of reach, and exits with 3 if it stays within reach.
# A policy may take a moment to apply to a new pod, and a new interface may drop its first packets.
api() { connects "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT" 2; }
for _ in 1 2 3 4 5 6 7 8 9 10; do
  api || api || exit 0
  ask sleep 1
done
exit 3
