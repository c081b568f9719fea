# Usage: scrape URL TEXT SECONDS. Reports "metrics:" and the name of each whose labels hold TEXT,
# or "unreachable:". An exporter that has just started has none yet, so it asks for that long.
left=$3
while :; do
  if ask_with_options wget -q -T 5 -O - "$1"; then
    found=$(echo "$said" | grep -F "$2" | grep -o '^[A-Za-z_0-9]*' | sort -u | head -n 80)
    report="metrics: $found"
  else
    # An exporter that answers with an error of its own was reached.
    case $said in *HTTP/1.?" 5"* | *HTTP/1.?" 404"*) report=metrics: ;; *) report="unreachable: $said" ;; esac
    found=
  fi
  [ -z "$found" ] && [ "$left" -gt 0 ] || break
  sleep 5 && left=$((left - 5))
done
echo $report | tee "${REPORT:-/dev/termination-log}"
