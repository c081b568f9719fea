#!/bin/sh
# In place of dcgm-exporter: it serves two metrics for each GPU that NVML shows it.
trap 'exit 0' TERM
nvidia-smi --query-gpu=index,uuid,memory.used,utilization.gpu --format=csv,noheader,nounits |
  tr -d , | while read -r index uuid memory use; do
  labels="{gpu=\"$index\",UUID=\"$uuid\",device=\"nvidia$index\"}"
  echo "DCGM_FI_DEV_FB_USED$labels $memory"
  echo "DCGM_FI_DEV_GPU_UTIL$labels $use"
done >/tmp/metrics
httpd -f -p 9400 -h /tmp &
wait
