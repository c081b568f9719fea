"""The Kubernetes API as raw JSON behind thin views. Knows nothing of behave."""
