# Reports "health:" and SIGN=ANSWER for each. An answer is empty where the GPU or driver has none.
# Each is asked alone, since a driver refuses a whole query for one field that it does not know.
sign() {
  name=$1 && shift
  for query in "$@"; do
    command -v nvidia-smi >/dev/null && ask nvidia-smi "$query" --format=csv,noheader || continue
    answer=$(echo "$said" | grep -Ex '[0-9]+|Yes|No|Active|Not Active' | head -n 1 | tr -d ' ')
    [ -z "$answer" ] || { echo "$name=$answer" && return; }
  done
  echo "$name="
}
found=$(
  sign ecc --query-gpu=ecc.errors.uncorrected.volatile.total
  sign remap --query-gpu=remapped_rows.pending --query-remapped-rows=remapped_rows.pending \
    --query-gpu=retired_pages.pending
  sign remap-failure --query-gpu=remapped_rows.failure --query-remapped-rows=remapped_rows.failure
  sign slowdown --query-gpu=clocks_event_reasons.hw_slowdown \
    --query-gpu=clocks_throttle_reasons.hw_slowdown
) || exit
echo health: $found | tee "${REPORT:-/dev/termination-log}"
