"""hpa-marker: labels each workload that an autoscaler drives, so its replica count is kept."""
