# What every Oarlock process may do.
rules:
  # To see a pause on a namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # To check callers. Reviews are questions: nothing is stored.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
namespaceRules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [oarlock-pause]
    verbs: [get, list, watch]
