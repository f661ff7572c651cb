# false installs nothing. A parent chart can name it as the dependency's `condition`.
enabled: true

# Shared with a parent chart.
global:
  # The registry of every image, in place of any that image.repository names.
  imageRegistry: ""
  # Beside image.pullSecrets. Each is a Secret's name, or {name: NAME}.
  imagePullSecrets: []

# For every object and pod. They enter no selector, so they can change at any upgrade.
commonLabels: {}

# What this release installs. The releases of one namespace work together, so any of these can be a
# release of its own. The issuer, the roles for people and the alert rules come with the gateway.
# It may be empty in a release that has extraControllers.
components: [gateway, revision, cpu-boost, hpa-marker, transition-rule, observer]

# Confine keys, caches and webhooks to these namespaces. Empty means all.
namespaces: []

certificates:
  # issuer: Oarlock's own. cert-manager: a Certificate for each component. secret: you provide the
  # Secret oarlock-NAME-tls of each, the ConfigMap oarlock-ca and the webhooks' caBundle.
  source: issuer
  # For cert-manager: an Issuer or ClusterIssuer that fills in ca.crt, such as a CA issuer.
  issuerRef: {}

# How the API server reaches cpu-boost, hpa-marker and transition-rule. docs/reference/deploy.md says what
# each managed cluster needs.
webhooks:
  # The pods' port. The Services keep 443.
  port: 9443
  # Run those three on their nodes' network, where the API server has no route to pods. They then
  # listen on `port` and the two after it, on 7410 to 7412 for gRPC, and on 7420 to 7422 for metrics.
  hostNetwork: false
  # For the webhook configurations, over `admissions.enforcer/disabled: "true"`.
  annotations: {}

# Who may connect to each port, as NetworkPolicy peers.
networkPolicy:
  enabled: true
  # Beside Oarlock's own pods. `kubectl port-forward` needs no entry.
  grpcFrom: []
  # Where the API server's calls come from, which on GKE and AKS is not its own address: see
  # "Managed clusters" in docs/reference/deploy.md. A wrong list stops guarded evictions. Empty means anyone.
  webhookFrom: []
  # Empty means anyone.
  metricsFrom: []

# For the Prometheus Operator and Grafana.
monitoring:
  serviceMonitor: false
  alerts: false
  # Those by which your Prometheus selects both.
  labels: {}
  # A ConfigMap with a dashboard, for Grafana's sidecar to load.
  dashboard: false
  # The labels by which the sidecar selects it. Empty means grafana_dashboard: "1".
  dashboardLabels: {}
  # Such as the one from which the sidecar takes a folder's name.
  dashboardAnnotations: {}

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
  # Flags of the process, such as `log-level: debug`. One set here goes to the components that have it.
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
# ports: a service's own numbers for any of webhook, grpc and metrics.
revision:
  crd: true
  # The CRDs of Knative's Service, Configuration and Route. null means as `crd`.
  serviceCrds: null

cpu-boost:
  crd: true
  # The CRD of ClusterStartupCPUBoost. null means as `crd`.
  clusterCrd: null
  cleanup: true
  ports: {}

# Its replica guard covers the built-in workloads, and the resources that its extraRules name.
hpa-marker:
  cleanup: true
  ports: {}

transition-rule:
  crd: true
  # The CRDs of DisruptionPolicy and DisruptionApproval, and the admission policy that checks who
  # approves. null means as `crd`.
  policyCrds: null
  cleanup: true
  ports: {}

observer:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # The text of the routes file, or else a Secret that holds it as routes.yaml. A change is
  # loaded with no restart. A bad file does not fail the upgrade: run `oarlock routes check` first.
  routes: ""
  routesSecret: ""
  storage:
    size: 2Gi
    # null means the cluster's default.
    className: null
    # A claim of your own, in place of the two above.
    existingClaim: ""

# Controllers of your own, by name. Each takes the keys of `defaults`, and is merged over them.
extraControllers: {}
#  site:
#    image:
#      # The only value that is required. The image is given the arguments `serve NAME --FLAG ...`.
#      repository: registry.example/site
#      # Empty means latest. Neither it nor the digest comes from `defaults`.
#      tag: ""
#    # Those of every controller, and its own.
#    settings: {}
#    # RBAC rules: its own across the cluster, its own in this namespace, and the gateway's for it.
#    rules: []
#    namespaceRules: []
#    gatewayRules: []
#    # Kubernetes webhooks, each with a `path` in place of its clientConfig.
#    webhooks: {mutating: [], validating: []}
#    cleanup: true
#    ports: {}
