"""What a cluster has, and the interfaces through which platforms and accelerators explain it."""
