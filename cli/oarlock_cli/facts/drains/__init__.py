"""What holds a drain: rule sets, budgets, waiting pods and nodes."""
