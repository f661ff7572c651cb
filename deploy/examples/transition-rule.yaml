# One `hello` pod at a time may be disturbed, and none that is labelled busy.
apiVersion: apps.kusionstack.io/v1alpha1
kind: PodTransitionRule
metadata:
  name: hello
spec:
  selector:
    matchLabels:
      app: hello
  rules:
    - name: one-at-a-time
      availablePolicy:
        maxUnavailableValue: 1
    - name: not-busy
      labelCheck:
        requires:
          matchExpressions:
            - key: example.com/busy
              operator: DoesNotExist
