apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: disruptionapprovals.oarlock.dev
spec:
  group: oarlock.dev
  scope: Namespaced
  names:
    kind: DisruptionApproval
    listKind: DisruptionApprovalList
    plural: disruptionapprovals
    singular: disruptionapproval
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Policy, type: string, jsonPath: .spec.policy}
        - {name: Pod, type: string, jsonPath: .spec.podName}
        - {name: Approver, type: string, jsonPath: .spec.approver}
        - {name: Reason, type: string, jsonPath: .spec.reason}
        - {name: Pod UID, type: string, jsonPath: .spec.podUID, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      selectableFields:
        - jsonPath: .spec.podName
        - jsonPath: .spec.podUID
      schema:
        openAPIV3Schema:
          description: >-
            A person's consent that one pod may be disrupted. It counts from its creation for the
            validFor of the policy's approval rule. Delete it to revoke it.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string, description: Always oarlock.dev/v1alpha1.}
            kind: {type: string, description: Always DisruptionApproval.}
            metadata: {type: object}
            spec:
              description: Who approves which pod. It cannot be changed.
              type: object
              required: [policy, podName, podUID, approver]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: an approval is immutable; delete it and create another
              properties:
                policy:
                  description: The name of the DisruptionPolicy, in this namespace, that asks for it.
                  type: string
                  maxLength: 253
                  pattern: &name '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                podName:
                  description: The pod's name, for people to read. Only podUID decides.
                  type: string
                  maxLength: 253
                  pattern: *name
                podUID:
                  description: The pod's UID, which the refusal gives. A later pod of the same name has another.
                  type: string
                  maxLength: 128
                  pattern: '^\S+$'
                approver:
                  description: The name of the user who creates it, as `kubectl auth whoami` shows it.
                  type: string
                  minLength: 1
                  maxLength: 1024
                reason:
                  description: Why, such as the number of a change ticket.
                  type: string
                  maxLength: 1024
