"""The objects that a plan sees, and how inputs, writes and garbage collection change them."""
