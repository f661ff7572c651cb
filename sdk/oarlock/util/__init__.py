"""Small tools that know nothing of Kubernetes, and do no I/O of their own."""
