"""How often something may be tried or repeated. Nothing here waits or does I/O."""
