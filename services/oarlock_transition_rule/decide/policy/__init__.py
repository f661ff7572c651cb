"""The steps and the status that only a DisruptionPolicy has."""
