"""What callers see: the RPCs of GatewayService, and the gauges."""
