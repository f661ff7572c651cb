mutating:
  - name: retain-replicas.hpa-marker.oarlock.dev
    path: /retain-replicas
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    # A later webhook may change the count again.
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchLabels:
        oarlock.dev/retain-replicas: enabled
    # Any kind, so that custom workloads are guarded too. "*" matches no subresource, so `scale`
    # is never asked about.
    rules:
      - operations: [UPDATE]
        apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*"]
        scope: Namespaced
    # The API server sends nothing else: no Secret, and no update that leaves the count alone.
    matchConditions:
      - name: changes-replicas
        expression: >-
          has(oldObject.spec) && has(oldObject.spec.replicas) &&
          !(has(object.spec) && has(object.spec.replicas) &&
          object.spec.replicas == oldObject.spec.replicas)
