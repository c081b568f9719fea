"""A lab whose Linux nodes have real kubelets. It is test equipment: see docs/real-nodes.md."""
