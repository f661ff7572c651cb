"""What a plan has to say, as values that the command and the console both draw."""
