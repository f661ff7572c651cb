"""How a command reaches the gateway, the services and the API server."""
