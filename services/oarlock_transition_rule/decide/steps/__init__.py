"""The steps that both kinds of rule set have."""
