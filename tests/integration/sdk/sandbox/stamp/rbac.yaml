rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, patch]
gatewayRules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
