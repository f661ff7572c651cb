"""Reading what exists of a Revision in the cluster, and writing its children."""
