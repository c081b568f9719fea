"""A default that several platforms' GPU images share."""

from kubevet.discovery.platform import Default


def gpus_visible_by_default(image: str) -> Default:
    """The default is in NVIDIA/nvidia-container-toolkit v1.20.0, api/config/v1/config.go."""
    return Default(
        f"{image} runs every pod under NVIDIA's runtime, which shows all GPUs to any image that "
        "sets NVIDIA_VISIBLE_DEVICES, as CUDA images do",
        "On the nodes, set the container toolkit's "
        "accept-nvidia-visible-devices-envvar-when-unprivileged=false, and give the device plugin "
        "the device list strategy volume-mounts or cdi-cri.",
    )
