# Each becomes a ClusterRole named oarlock-NAME, which is bound to nobody and aggregated into nothing.
approver:
  rules:
    # admission.yaml demands `approve` of whoever creates an approval.
    - apiGroups: [oarlock.dev]
      resources: [disruptionpolicies]
      verbs: [approve, get, list]
    - apiGroups: [oarlock.dev]
      resources: [disruptionapprovals]
      verbs: [create, get, list, delete]
    # For the pod's UID and labels.
    - apiGroups: [""]
      resources: [pods]
      verbs: [get]
