# The pods of `hello` start with twice their CPU. They keep it until ten seconds after they are
# Ready, or for two minutes if they never are.
apiVersion: autoscaling.x-k8s.io/v1alpha1
kind: StartupCPUBoost
metadata:
  name: hello
  annotations:
    oarlock.dev/hold-after: 10s
selector:
  matchLabels:
    app: hello
spec:
  resourcePolicy:
    containerPolicies:
      - matchContainers: {type: RegexName, value: ".*"}
        percentageIncrease: {value: 100}
  durationPolicy:
    podCondition: {type: Ready, status: "True"}
    fixedDuration: {unit: Minutes, value: 2}
