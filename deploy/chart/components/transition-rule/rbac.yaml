rules:
  # Patched for the finalizer and the ledger.
  - apiGroups: [apps.kusionstack.io]
    resources: [podtransitionrules]
    verbs: [get, list, patch]
  - apiGroups: [apps.kusionstack.io]
    resources: [podtransitionrules/status]
    verbs: [patch]
  - apiGroups: [oarlock.dev]
    resources: [disruptionpolicies]
    verbs: [get, list, patch]
  - apiGroups: [oarlock.dev]
    resources: [disruptionpolicies/status]
    verbs: [patch]
  # Deleted after `approval-retention`. The service can give no approval.
  - apiGroups: [oarlock.dev]
    resources: [disruptionapprovals]
    verbs: [list, delete]
  # Patched for the detail annotation, and by a surge. The service never deletes or evicts a pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch]
  # To count the replicas that are missing.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list]
  # Of any other workload, only the replica counts and the selector.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [apps.kusionstack.io]
    resources: [collasets]
    verbs: [get, list]
  # For the label that names a node's zone.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  # For the plan of a drain, which counts them together with the rules.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # To see whether Kuperator is installed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [kusionstack-controller-manager-validating]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
gatewayRules:
  - apiGroups: [oarlock.dev]
    resources: [disruptionpolicies, disruptionapprovals]
    verbs: [list, watch]
  - apiGroups: [apps.kusionstack.io]
    resources: [podtransitionrules, collasets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, namespaces, nodes]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
# Not in the chart. The sandbox runs the admission plugin OwnerReferencesPermissionEnforcement,
# which wants this right of whoever changes a pod's owner. Such clusters add it in extraRules.
sandboxRules:
  surge:
    - apiGroups: [""]
      resources: [pods]
      verbs: [delete]
