"""What is known of a controller's keys: which exist, what they read, and how they ran."""
