"""Reading Kubernetes manifests, with the line of every mistake."""
