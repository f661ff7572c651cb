"""What happened in a period to a namespace, a workload, a node or a pod."""
