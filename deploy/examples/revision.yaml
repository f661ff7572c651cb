# Becomes the Revision hello-00001, with a Deployment and an HPA, behind the address
# http://hello.demo.svc.cluster.local. Watch it with `kubectl get ksvc,revisions -n demo`.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: hello
spec:
  template:
    metadata:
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
