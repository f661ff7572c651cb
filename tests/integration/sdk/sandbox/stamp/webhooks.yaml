validating:
  - name: stamp.example.com
    path: /greet
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: {greet: "true"}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
