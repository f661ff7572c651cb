"""`oarlock boosts`: its report, and the drawing of the figures."""
