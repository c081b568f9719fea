# Reports "driver:" and the version of NVIDIA's, if it tells one. Other probes judge the GPU.
command -v nvidia-smi >/dev/null && ask nvidia-smi --query-gpu=driver_version --format=csv,noheader || said=
echo "driver: $(echo "$said" | grep '^[0-9]' | head -n 1)" | tee "${REPORT:-/dev/termination-log}"
