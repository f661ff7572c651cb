# The `web` pods leave one zone at a time, with a pause between zones. To hold drains to it:
#   kubectl label namespace demo oarlock.dev/transition-guard=enabled
#   kubectl -n demo patch dpol web --type merge -p '{"spec": {"guard": "Eviction"}}'
apiVersion: oarlock.dev/v1alpha1
kind: DisruptionPolicy
metadata:
  name: web
spec:
  selector:
    matchLabels:
      app: web
  guard: None
  rules:
    - name: by-zone
      zoneBudget:
        nodeLabel: topology.kubernetes.io/zone
        maxUnavailableValue: 100%
        coolDown: 30s
