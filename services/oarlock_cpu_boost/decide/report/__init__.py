"""What a boost's figures say: medians, the gain, and what a person should look at."""
