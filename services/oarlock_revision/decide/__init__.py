"""Which children should exist, which writes make them so, and what the status says. No I/O."""
