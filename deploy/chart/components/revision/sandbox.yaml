# Simulated nodes run any image, so only a registry in allowed-registries is ever asked.
digest-resolution: listed
