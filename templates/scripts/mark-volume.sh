# Usage: mark-volume FOLDER. Reports the random mark there, leaving one first if there is none.
[ -s "$1/mark" ] || { cat /proc/sys/kernel/random/uuid >"$1/mark" && sync "$1/mark"; } || exit
cat "$1/mark" >"${REPORT:-/dev/termination-log}"
