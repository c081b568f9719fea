#!/bin/sh
# In place of a CUDA program. Nothing computes: it passes if the chosen GPU answers, under a driver
# that is new enough. CUDA_ERRORS has a line for each GPU, with the error that it gives, if any.
fail() { echo "Failed to allocate device vector A (error code $1)!" && exit 1; }
chosen=$((${CUDA_VISIBLE_DEVICES:-0} + 1))
nvidia-smi -L 2>/dev/null | grep ^GPU | sed -n "${chosen}p" | grep -q . ||
  fail "no CUDA-capable device is detected"
! nvidia-smi --query-gpu=temperature.gpu --format=csv | grep -q "is lost" || fail "GPU is lost"
driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader)
[ "${driver%%.*}" -ge "${LEAST_DRIVER:-0}" ] ||
  fail "CUDA driver version is insufficient for CUDA runtime version"
error=$(echo "$CUDA_ERRORS" | sed -n "${chosen}p")
[ -z "$error" ] || fail "$error"
printf '[Vector addition of 50000 elements]\nTest PASSED\nDone\n'
