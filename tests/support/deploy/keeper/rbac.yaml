rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, patch]
gatewayRules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
