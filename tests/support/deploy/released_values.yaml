# The values.yaml of the first release, which `helm upgrade --reuse-values` keeps in use.
components: [gateway, revision, cpu-boost, hpa-marker, transition-rule, observer]
namespaces: []
certificates:
  source: issuer
  issuerRef: {}
networkPolicy:
  enabled: true
  grpcFrom: []
  webhookFrom: []
  metricsFrom: []
monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}
defaults:
  image:
    repository: oarlock
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
    pullSecrets: []
  replicas: 2
  settings: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  tokenSeconds: 3600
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
  runAsUser: 65532
gateway:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
issuer:
  replicas: 1
  resources:
    requests: {cpu: 10m, memory: 96Mi}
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
  routes: ""
  routesSecret: ""
  storage:
    size: 2Gi
    className: null
    existingClaim: ""
