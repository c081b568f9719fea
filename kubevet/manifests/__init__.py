"""A team's manifests: read, judged as written, and started as a safe copy."""
