# Outlasts SIGTERM, and from then on reports each second how many have passed, until it is killed.
ask_with_options date +%s
told=
trap 'told=${told:-$(date +%s)}' TERM
echo waiting for SIGTERM >"${REPORT:-/dev/termination-log}"
while true; do
  # Appended, since the kill may come in the middle of a write.
  [ -z "$told" ] || echo $(($(date +%s) - told)) >>"${REPORT:-/dev/termination-log}"
  sleep 1 &
  wait $!
done
