"""The pages that find and explain one object: search, object and trace."""
