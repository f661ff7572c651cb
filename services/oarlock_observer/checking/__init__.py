"""What `oarlock routes` does: finding what is wrong with a routes file, and trying it out."""
