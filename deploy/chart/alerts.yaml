# The labels `namespace` and `job` are those that the chart's ServiceMonitors give.
groups:
  - name: oarlock
    rules:
      - alert: OarlockNoLeader
        expr: absent(leader_election_master_status{namespace="oarlock-system", job="oarlock-gateway"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway leads, so nothing is reconciled.
      - alert: OarlockControllerDown
        expr: max by (controller) (oarlock_ready_replicas{namespace="oarlock-system"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.controller }} has no replica that answers. `oarlock status` says why."
      - alert: OarlockKeysFailing
        expr: max by (controller) (oarlock_failing_keys{namespace="oarlock-system"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} keeps failing. `oarlock status` names the keys."
      - alert: OarlockWatchBroken
        expr: max by (kind) (oarlock_watch_state{namespace="oarlock-system", state=~"forbidden|unavailable"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateway cannot watch {{ $labels.kind }}.
      - alert: OarlockCertificateExpiring
        # Only the issuer reports the dates, so while it is away the last ones count.
        expr: >-
          (
            min by (secret) (oarlock_certificate_expiry_timestamp_seconds{namespace="oarlock-system"})
            or max by (secret) (last_over_time(oarlock_certificate_expiry_timestamp_seconds{namespace="oarlock-system"}[31d]))
            and on () absent(up{namespace="oarlock-system", job="oarlock-issuer"} == 1)
          ) - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The certificate in {{ $labels.secret }} expires within a week. The issuer's log says why.
      - alert: OarlockIssuerDown
        expr: absent(up{namespace="oarlock-system", job="oarlock-issuer"} == 1)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The issuer is down, so certificates are not renewed.
      - alert: OarlockObserverBehind
        expr: max by (kind) (oarlock_observer_feed_lag_seconds{namespace="oarlock-system"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The observer is not storing the changes to {{ $labels.kind }}s.
      - alert: OarlockRoutesRefused
        expr: max(oarlock_observer_routes_refused{namespace="oarlock-system"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The observer's new routes file was refused, and may stop a restart.
