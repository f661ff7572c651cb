"""gRPC as every Oarlock process serves and dials it."""
