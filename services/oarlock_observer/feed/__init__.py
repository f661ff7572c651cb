"""Reading from the gateway: the feeds of pods and Events, and what the Events are about."""
