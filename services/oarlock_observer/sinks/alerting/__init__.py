"""The sinks that tell people: chat and paging."""
