# Becomes a Deployment, a Service and an HPA. Watch it with `kubectl get revisions -n demo`.
apiVersion: serving.knative.dev/v1
kind: Revision
metadata:
  name: hello
  labels:
    app: hello
  annotations:
    autoscaling.knative.dev/class: hpa.autoscaling.knative.dev
    autoscaling.knative.dev/min-scale: "2"
    autoscaling.knative.dev/max-scale: "5"
    autoscaling.knative.dev/target: "70"
spec:
  containers:
    - image: registry.example/hello:1.0
      resources:
        requests:
          cpu: 100m
          memory: 64Mi
