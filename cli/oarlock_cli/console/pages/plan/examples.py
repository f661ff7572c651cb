"""Manifests to try. The first needs no CRD, so it works on any cluster."""

EXAMPLES = {
    "autoscaler": """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example
spec:
  selector:
    matchLabels: {app: example}
  template:
    metadata:
      labels: {app: example}
    spec:
      containers:
      - name: app
        image: registry.example/web:1
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: example
spec:
  maxReplicas: 5
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: example
""",
    "service": """\
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: example
spec:
  template:
    spec:
      containers:
      - image: registry.example/web:1
        resources:
          requests: {cpu: 100m}
""",
}
