# The API server itself checks who approves, so this holds with every replica down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: disruptionapprovals.oarlock.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # The CRD forbids any change to the spec.
      - apiGroups: [oarlock.dev]
        apiVersions: ["*"]
        resources: [disruptionapprovals]
        operations: [CREATE]
  validations:
    - expression: >-
        authorizer.group('oarlock.dev').resource('disruptionpolicies')
        .namespace(request.namespace).name(object.spec.policy).check('approve').allowed()
      reason: Forbidden
      message: you need the verb approve on the DisruptionPolicy, which the role oarlock-approver has
      messageExpression: >-
        request.userInfo.username + ' lacks the verb approve on the DisruptionPolicy '
        + object.spec.policy + ', which the role oarlock-approver has'
    - expression: object.spec.approver == request.userInfo.username
      reason: Forbidden
      message: spec.approver must be your own name, as `kubectl auth whoami` shows it
      messageExpression: "'spec.approver must be your own name, ' + request.userInfo.username"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: disruptionapprovals.oarlock.dev
spec:
  policyName: disruptionapprovals.oarlock.dev
  validationActions: [Deny]
