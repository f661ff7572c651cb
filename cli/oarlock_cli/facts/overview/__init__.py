"""How Oarlock as a whole is doing, for `status`, `receivers` and the console's Overview."""
