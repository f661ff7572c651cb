"""The facts about one object: why it is as it is, its neighbours and traces, and finding it."""
