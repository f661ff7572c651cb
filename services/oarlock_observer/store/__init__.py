"""The SQLite store. Functions here take a connection; `Database` runs them off the event loop."""
