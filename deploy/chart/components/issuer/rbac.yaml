# Each component's release adds its own Secret and webhook configurations, by name.
namespaceRules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    resourceNames: [oarlock-ca]
    verbs: [get, update]
  # To find who wants a certificate.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
