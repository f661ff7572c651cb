# What this release installs. The releases of one namespace work together, so any of these can be a
# release of its own. The issuer, the roles for people and the alert rules come with the gateway.
components: [gateway, revision, cpu-boost, hpa-marker, transition-rule, observer]

# Confine keys, caches and webhooks to these namespaces. Empty means all.
namespaces: []

certificates:
  # issuer: Oarlock's own. cert-manager: a Certificate for each component. secret: you provide the
  # Secret oarlock-NAME-tls of each, the ConfigMap oarlock-ca and the webhooks' caBundle.
  source: issuer
  # For cert-manager: an Issuer or ClusterIssuer that fills in ca.crt, such as a CA issuer.
  issuerRef: {}

# Who may connect to each port, as NetworkPolicy peers.
networkPolicy:
  enabled: true
  # Beside Oarlock's own pods. `kubectl port-forward` needs no entry.
  grpcFrom: []
  # Your API servers' addresses. Empty means anyone.
  webhookFrom: []
  # Empty means anyone.
  metricsFrom: []

# For the Prometheus Operator.
monitoring:
  serviceMonitor: false
  alerts: false
  # Those by which your Prometheus selects both.
  labels: {}

# For every component. Its own section, below, takes the same keys and is merged over these.
defaults:
  image:
    repository: oarlock
    # Empty means the chart's appVersion.
    tag: ""
    # sha256:..., in place of the tag.
    digest: ""
    pullPolicy: IfNotPresent
    pullSecrets: []
  replicas: 2
  # Flags of the process, such as `log-level: debug`.
  settings: {}
  # No CPU limit: a throttled webhook slows every request that it admits.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  # How long a token for calls between Oarlock's processes lasts.
  tokenSeconds: 3600
  # Further RBAC rules, across the cluster: for the component, and for the gateway on its behalf.
  extraRules: []
  extraGatewayRules: []
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # The user and the group of its volumes. Set null where the cluster assigns them, as OpenShift does.
  runAsUser: 65532

gateway:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

issuer:
  replicas: 1
  resources:
    requests: {cpu: 10m, memory: 96Mi}

# crd: false leaves the CustomResourceDefinition to another installer.
# cleanup: false leaves out the Job that undoes the service's work after `helm uninstall`.
revision:
  crd: true

cpu-boost:
  crd: true
  cleanup: true

hpa-marker:
  cleanup: true

transition-rule:
  crd: true
  cleanup: true

observer:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # The text of the routes file, or else a Secret that holds it as routes.yaml.
  routes: ""
  routesSecret: ""
  storage:
    size: 2Gi
    # null means the cluster's default.
    className: null
    # A claim of your own, in place of the two above.
    existingClaim: ""
