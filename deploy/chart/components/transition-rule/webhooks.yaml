mutating:
  - name: default.transition-rule.oarlock.dev
    path: /default-rule-set
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    rules: &rule-sets
      - apiGroups: [apps.kusionstack.io]
        apiVersions: [v1alpha1]
        resources: [podtransitionrules]
        operations: [CREATE, UPDATE]
      - apiGroups: [oarlock.dev]
        apiVersions: [v1alpha1]
        resources: [disruptionpolicies]
        operations: [CREATE, UPDATE]
    # It also keeps the ledger from being overwritten, as by applying an export. The service's own
    # writes, cleanup and removing the finalizer must not need a running replica.
    matchConditions:
      - name: spec-guard-or-ledger-changes
        expression: >-
          oldObject == null || object.?spec != oldObject.?spec
          || object.metadata.?annotations[?'oarlock.dev/guard']
          != oldObject.metadata.?annotations[?'oarlock.dev/guard']
          || (object.metadata.?annotations[?'oarlock.dev/transition-ledger']
          != oldObject.metadata.?annotations[?'oarlock.dev/transition-ledger']
          && request.?options.?fieldManager.orValue('') != 'oarlock-transition-rule')

  # Adds the pod's UID to an Eviction, so that the guard's verdict cannot apply to a namesake.
  - name: pin.transition-rule.oarlock.dev
    path: /pin-eviction
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    rules: &evictions
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/eviction]
        operations: [CREATE]
    namespaceSelector: &opted-in
      matchLabels:
        oarlock.dev/transition-guard: enabled
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, oarlock-system]
    # Who is exempt is decided here, by the API server, so that it holds with every replica down.
    matchConditions:
      - &not-exempt
        name: user-is-not-exempt
        expression: >-
          !('system:nodes' in request.userInfo.?groups.orValue([]))
          && !(request.userInfo.username in [
          'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:node-controller',
          'system:serviceaccount:kube-system:taint-eviction-controller',
          'system:serviceaccount:kube-system:device-taint-eviction-controller'])
validating:
  - name: validate.transition-rule.oarlock.dev
    path: /validate-rule-set
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    rules: *rule-sets
    matchConditions:
      - name: spec-or-guard-changes
        expression: >-
          oldObject == null || object.?spec != oldObject.?spec
          || object.metadata.?annotations[?'oarlock.dev/guard']
          != oldObject.metadata.?annotations[?'oarlock.dev/guard']

  # The guard. It has no objectSelector: that would see the Eviction's labels, not the pod's.
  - name: eviction.transition-rule.oarlock.dev
    path: /guard-pod
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    rules: *evictions
    namespaceSelector: *opted-in
    matchConditions: [*not-exempt]
  - name: delete.transition-rule.oarlock.dev
    path: /guard-pod
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [DELETE]
    namespaceSelector: *opted-in
    matchConditions:
      - *not-exempt
      - name: pod-is-not-leaving-already
        expression: >-
          !has(oldObject.metadata.deletionTimestamp)
          && !(oldObject.?status.?phase.orValue('') in ['Succeeded', 'Failed'])
