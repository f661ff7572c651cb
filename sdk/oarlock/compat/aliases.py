"""Every released import path and name that has changed, and where it is now."""

MODULES = {
    "oarlock.admission_server": "oarlock.runtime.webhook_server",
    "oarlock.backoff": "oarlock.util.backoff",
    "oarlock.configuration": "oarlock.host.settings_loader",
    "oarlock.controller_api": "oarlock.runtime.servicer",
    "oarlock.events": "oarlock.cluster.events",
    "oarlock.files": "oarlock.host.changing_files",
    "oarlock.gateways": "oarlock.cluster.gateway_client",
    "oarlock.http": "oarlock.host.http",
    "oarlock.installation": "oarlock.host.installation",
    "oarlock.issuer": "oarlock_issuer",
    "oarlock.issuer.__main__": "oarlock_issuer.__main__",
    "oarlock.issuer.certificates": "oarlock_issuer.certificates",
    "oarlock.issuer.rotation": "oarlock_issuer.rotation",
    "oarlock.issuer.running": "oarlock_issuer.issuer",
    "oarlock.issuer.settings": "oarlock_issuer.settings",
    "oarlock.logs": "oarlock.host.logs",
    "oarlock.mirror": "oarlock.cluster.mirror",
    "oarlock.process": "oarlock.runtime.process",
    "oarlock.serving": "oarlock.runtime.serving",
    "oarlock.tasks": "oarlock.host.tasks",
    "oarlock.telemetry": "oarlock.host.tracing",
    "oarlock.writes": "oarlock.cluster.write_sender",
}

NAMES = {
    "oarlock.admission_server.admission_server": "oarlock.runtime.webhook_server.serving_webhooks",
    "oarlock.configuration.suggestion": "oarlock.errors.suggestion",
    "oarlock.controller_api.ControllerApi": "oarlock.runtime.servicer.ControllerServicer",
    "oarlock.events.Recorder": "oarlock.cluster.events.EventRecorder",
    "oarlock.gateways.GatewayAway": "oarlock.cluster.gateway_client.GatewayUnavailable",
    "oarlock.gateways.Gateways": "oarlock.cluster.gateway_client.GatewayClient",
    "oarlock.outbound.Refused": "oarlock.outbound.EgressDenied",
    "oarlock.pause.Switches": "oarlock.cluster.pauses.PauseConfigMap",
    "oarlock.pause.read_scopes": "oarlock.cluster.pauses.read_scopes",
    "oarlock.rpc.handlers.Refusal": "oarlock.rpc.handlers.RpcError",
    "oarlock.writes.Writer": "oarlock.cluster.write_sender.WriteSender",
}
"""A module that keeps its path and loses a name ends in `serve_old_names(__name__)`."""
