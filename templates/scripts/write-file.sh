# Usage: write-file PATH SIZE_MI. Writes that much, and keeps running.
ask dd if=/dev/zero of="$1" bs=1M count="$2" || { echo "$said" && exit 1; }
echo "wrote $2 MiB"
sleep 86400
