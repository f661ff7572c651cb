"""What others call: the admission webhooks and the gRPC TransitionService."""
