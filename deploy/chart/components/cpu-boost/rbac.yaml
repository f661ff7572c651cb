rules:
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [startupcpuboosts]
    verbs: [get, list]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [startupcpuboosts/status]
    verbs: [patch]
  - apiGroups: [oarlock.dev]
    resources: [clusterstartupcpuboosts]
    verbs: [get, list]
  - apiGroups: [oarlock.dev]
    resources: [clusterstartupcpuboosts/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  # To keep a boost within what the namespace allows.
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list]
  # To leave room in a quota for the pods that a controller has still to create.
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  # To tell a plan whose next pods a boost would raise.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  # To see whether kube-startup-cpu-boost is installed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  # It lists them to quote why a controller's boosted pods were refused.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list, patch]
namespaceRules:
  # The boosts' figures. It creates these by server-side apply, so no other name can be created.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - oarlock-cpu-boost-figures-0
      - oarlock-cpu-boost-figures-1
      - oarlock-cpu-boost-figures-2
      - oarlock-cpu-boost-figures-3
      - oarlock-cpu-boost-figures-4
      - oarlock-cpu-boost-figures-5
      - oarlock-cpu-boost-figures-6
      - oarlock-cpu-boost-figures-7
    verbs: [create, delete, get, patch]
gatewayRules:
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [startupcpuboosts]
    verbs: [list, watch]
  - apiGroups: [oarlock.dev]
    resources: [clusterstartupcpuboosts]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, limitranges, resourcequotas]
    verbs: [list, watch]
  # Listed for a plan, and not watched for this service.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
