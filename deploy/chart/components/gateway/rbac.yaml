# Each service's `gatewayRules` add the kinds that the gateway watches for it.
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [watch]
  - apiGroups: [oarlock.dev]
    resources: [controllers]
    verbs: [trigger, dispatch]
namespaceRules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # To find the services' replicas.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
