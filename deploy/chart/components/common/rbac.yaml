# What the gateway and every service may do. {name} stands for the component's name.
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
  # To read from a gateway, and to queue its own keys there. These verbs mean nothing to Kubernetes.
  - apiGroups: [oarlock.dev]
    resources: [controllers]
    verbs: [inspect]
  - apiGroups: [oarlock.dev]
    resources: [controllers]
    resourceNames: ["{name}"]
    verbs: [trigger]
namespaceRules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [oarlock-pause]
    verbs: [get, list, watch]
