"""What is kept of each boost: the record on a pod, and the figures that sum those up."""
