"""The rules that only a DisruptionPolicy has, as values."""
