# Usage: write-file PATH SIZE_MI. Writes that much, and keeps running.
dd if=/dev/zero of="$1" bs=1M count="$2" 2>&1 || exit 1
echo "wrote $2 MiB"
sleep 86400
