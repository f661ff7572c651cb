# `make test-alerts` runs this with promtool.
rule_files: [../../../deploy/chart/alerts.yaml]
tests:
  - name: a healthy install is quiet
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{namespace="oarlock-system", job="oarlock-gateway", pod="a"}', values: 1x90}
      - {series: 'leader_election_master_status{namespace="oarlock-system", job="oarlock-gateway", pod="b"}', values: 0x90}
      - {series: 'oarlock_ready_replicas{namespace="oarlock-system", controller="revision"}', values: 2x90}
      - {series: 'oarlock_failing_keys{namespace="oarlock-system", controller="revision"}', values: 0x70 1x20}
      - {series: 'oarlock_watch_state{namespace="oarlock-system", kind="Pod", state="not_served"}', values: 1x90}
      - {series: 'oarlock_certificate_expiry_timestamp_seconds{namespace="oarlock-system", secret="a"}', values: 1296000x90}
      - {series: 'up{namespace="oarlock-system", job="oarlock-issuer"}', values: 1x90}
      - {series: 'oarlock_observer_feed_lag_seconds{namespace="oarlock-system", kind="Pod"}', values: 0x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 90m, exp_samples: []}

  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{namespace="oarlock-system", job="oarlock-gateway"}', values: 0x90}
      - {series: 'leader_election_master_status{namespace="other", job="oarlock-gateway"}', values: 1x90}
      - {series: 'oarlock_ready_replicas{namespace="oarlock-system", controller="revision"}', values: 0x90}
      - {series: 'oarlock_failing_keys{namespace="oarlock-system", controller="revision"}', values: 3x90}
      - {series: 'oarlock_watch_state{namespace="oarlock-system", kind="Pod", state="forbidden"}', values: 1x90}
      - {series: 'oarlock_certificate_expiry_timestamp_seconds{namespace="oarlock-system", secret="a"}', values: 86400x90}
      - {series: 'up{namespace="oarlock-system", job="oarlock-issuer"}', values: 0x90}
      - {series: 'oarlock_observer_feed_lag_seconds{namespace="oarlock-system", kind="Pod"}', values: 0+60x90}
      - {series: 'oarlock_observer_routes_refused{namespace="oarlock-system"}', values: 1x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="OarlockNoLeader"}', value: 1}
          - {labels: '{alertname="OarlockControllerDown"}', value: 1}
          - {labels: '{alertname="OarlockKeysFailing"}', value: 1}
          - {labels: '{alertname="OarlockWatchBroken"}', value: 1}
          - {labels: '{alertname="OarlockCertificateExpiring"}', value: 1}
          - {labels: '{alertname="OarlockIssuerDown"}', value: 1}
          - {labels: '{alertname="OarlockObserverBehind"}', value: 1}
          - {labels: '{alertname="OarlockRoutesRefused"}', value: 1}

  - name: with no issuer pod there is no `up` series, and both certificate alerts fire
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{namespace="oarlock-system", job="oarlock-gateway"}', values: 1x90}
      - {series: 'oarlock_certificate_expiry_timestamp_seconds{namespace="oarlock-system", secret="a"}', values: 86400x5 stale}
      - {series: 'oarlock_certificate_expiry_timestamp_seconds{namespace="oarlock-system", secret="renewed", pod="old"}', values: 86400x2 stale}
      - {series: 'oarlock_certificate_expiry_timestamp_seconds{namespace="oarlock-system", secret="renewed", pod="new"}', values: _ _ _ 1296000x2 stale}
      - {series: 'up{namespace="oarlock-system", job="oarlock-issuer"}', values: 1x5 stale}
      - {series: 'up{namespace="other", job="oarlock-issuer"}', values: 1x90}
    promql_expr_test:
      - expr: count by (alertname, secret) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="OarlockCertificateExpiring", secret="a"}', value: 1}
          - {labels: '{alertname="OarlockIssuerDown"}', value: 1}

  - name: the certificate of a service that was removed is forgotten
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{namespace="oarlock-system", job="oarlock-gateway"}', values: 1x90}
      - {series: 'oarlock_certificate_expiry_timestamp_seconds{namespace="oarlock-system", secret="a"}', values: 86400x5 stale}
      - {series: 'up{namespace="oarlock-system", job="oarlock-issuer"}', values: 1x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 90m, exp_samples: []}

  - name: with no pod at all, the gateway and the issuer are both missed
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="OarlockNoLeader"}', value: 1}
          - {labels: '{alertname="OarlockIssuerDown"}', value: 1}
