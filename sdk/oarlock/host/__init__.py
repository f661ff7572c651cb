"""What every Oarlock process has, whatever its job."""
