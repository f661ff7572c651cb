validating:
  - name: keeper.example.com
    path: /validate
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: {kept: "true"}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
