pytest_plugins = ["oarlock.testing.plugin"]
