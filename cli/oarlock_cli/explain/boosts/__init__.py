"""`oarlock boosts`: asking cpu-boost for its figures, and drawing them."""
