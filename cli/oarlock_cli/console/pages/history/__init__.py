"""The History page: pods as lanes on a time axis, and the same period in words."""
