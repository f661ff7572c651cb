mutating:
  # Not upstream's name, which is how cpu-boost tells that upstream is installed.
  - name: pods.cpu-boost.oarlock.dev
    path: /mutate-v1-pod
    admissionReviewVersions: [v1]
    # A pod that is refused can end other boosts early, or be reported on its own.
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kube-node-lease, oarlock-system]
        - key: app.kubernetes.io/part-of
          operator: NotIn
          values: [kube-startup-cpu-boost]
validating:
  - name: boosts.cpu-boost.oarlock.dev
    path: /validate-autoscaling-x-k8s-io-v1alpha1-startupcpuboost
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    rules:
      - apiGroups: [autoscaling.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [startupcpuboosts]
  - name: cluster-boosts.cpu-boost.oarlock.dev
    path: /validate-autoscaling-x-k8s-io-v1alpha1-startupcpuboost
    admissionReviewVersions: [v1]
    sideEffects: None
    # Every install is asked, and one that is down must not keep the others' boosts from being
    # paused or mended. A faulty boost that gets in this way is reported as Invalid.
    failurePolicy: Ignore
    timeoutSeconds: 5
    rules:
      - apiGroups: [oarlock.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [clusterstartupcpuboosts]
