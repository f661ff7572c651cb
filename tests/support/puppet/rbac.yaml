rules:
  - apiGroups: [test.oarlock.dev]
    resources: ["*"]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [configmaps, events]
    verbs: [get, list, create, patch, delete]
gatewayRules:
  - apiGroups: [test.oarlock.dev]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
