# Usage: scrape URL TEXT SECONDS. Reports "metrics:" and the name of each whose labels hold TEXT,
# or "unreachable:". An exporter that has just started has none yet, so it asks for that long.
left=$3
while :; do
  if page=$(wget -q -T 5 -O - "$1" 2>&1); then
    found=$(echo "$page" | grep -F "$2" | grep -o '^[A-Za-z_0-9]*' | sort -u | head -n 80)
    report="metrics: $found"
  else
    found= report="unreachable: $page"
  fi
  [ -z "$found" ] && [ "$left" -gt 0 ] || break
  sleep 5 && left=$((left - 5))
done
echo $report | tee "${REPORT:-/dev/termination-log}"
