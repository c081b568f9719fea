# Usage: hold-memory STEP_MI PAUSE_SECONDS STEPS. Takes memory a step at a time, and keeps it.
# dd fills its buffer and then blocks on a pipe that nobody reads.
ask_with_options dd if=/dev/zero of=/dev/null bs=1M count=1
taken=0
while [ "$taken" -lt "$3" ]; do
  dd if=/dev/zero bs="$1M" count=1 2>/dev/null | sleep 86400 &
  taken=$((taken + 1))
  sleep "$2"
done
echo "holding $(($1 * $3)) MiB"
sleep 86400
