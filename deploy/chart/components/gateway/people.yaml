# Each becomes a ClusterRole, a Role and a ServiceAccount, all named oarlock-NAME.
viewer:
  rules:
    - apiGroups: [oarlock.dev]
      resources: [controllers]
      verbs: [inspect]
    # The plan of a drain names them. The other kinds to see come with the gateway's own rules.
    - &budgets
      apiGroups: [policy]
      resources: [poddisruptionbudgets]
      verbs: [list]
  # To find a replica, trust it and reach it.
  namespaceRules:
    - &find
      apiGroups: [discovery.k8s.io]
      resources: [endpointslices]
      verbs: [list]
    - &resolve
      apiGroups: [""]
      resources: [services, pods]
      verbs: [get, list]
    - &trust
      apiGroups: [""]
      resources: [configmaps]
      resourceNames: [oarlock-ca, oarlock-pause]
      verbs: [get]
    - &reach
      apiGroups: [""]
      resources: [pods/portforward]
      verbs: [get, create]
operator:
  rules:
    - apiGroups: [oarlock.dev]
      resources: [controllers]
      verbs: [inspect, trigger]
    - *budgets
  namespaceRules:
    - *find
    - *resolve
    - *trust
    - *reach
    # A name limits `create` only for a server-side apply, so that is how the first pause is written.
    - apiGroups: [""]
      resources: [configmaps]
      resourceNames: [oarlock-pause]
      verbs: [create, patch]
