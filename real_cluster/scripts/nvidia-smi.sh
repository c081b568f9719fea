#!/bin/sh
# In place of nvidia-smi, when NVIDIA's programs were not given. The lab's device plugin mounts it,
# and sets these variables. It knows nothing of a GPU's health.
case $1 in
  -L)
    index=0
    for id in $GPU_IDS; do
      echo "GPU $index: Simulated GPU (UUID: $id)"
      index=$((index + 1))
    done ;;
  --query-gpu=driver_version) echo "$GPU_DRIVER" ;;
  *) echo "[N/A]" ;;
esac
