apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: disruptionpolicies.oarlock.dev
spec:
  group: oarlock.dev
  scope: Namespaced
  names:
    kind: DisruptionPolicy
    listKind: DisruptionPolicyList
    plural: disruptionpolicies
    singular: disruptionpolicy
    shortNames: [dpol]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Guard, type: string, jsonPath: .spec.guard}
        - {name: Enforced, type: string, jsonPath: '.status.conditions[?(@.type=="Enforced")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Enforced")].reason'}
        - {name: Zone, type: string, jsonPath: .status.zone.name}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Holds evictions and deletes of the pods that it selects until its rules pass.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string, description: Always oarlock.dev/v1alpha1.}
            kind: {type: string, description: Always DisruptionPolicy.}
            metadata: {type: object}
            spec:
              description: Which pods are held, from what, and by which rules.
              type: object
              required: [selector, guard]
              properties:
                selector:
                  description: The pods of this namespace to govern. {} takes them all.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties: &selector
                    matchLabels:
                      description: Labels that a pod must have, with these values.
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      description: Further terms, all of which a pod's labels must meet.
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string, description: The label's key.}
                          operator:
                            description: In, NotIn, Exists or DoesNotExist.
                            type: string
                          values:
                            description: The values for In and NotIn.
                            type: array
                            items: {type: string}
                guard:
                  description: >-
                    Which requests must pass the rules. With None, only gRPC callers ask. The
                    namespace needs the label oarlock.dev/transition-guard=enabled.
                  type: string
                  enum: [Eviction, EvictionAndDelete, None]
                rules:
                  description: >-
                    A pod must pass them all. Freezes, windows and the approval run first, then label
                    checks, budgets, webhooks and last the surge.
                  type: array
                  maxItems: 500
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations:
                      - rule: >-
                          [has(self.window), has(self.freeze), has(self.approval),
                          has(self.zoneBudget), has(self.surge), has(self.availablePolicy),
                          has(self.labelCheck), has(self.webhook)].exists_one(given, given)
                        message: >-
                          needs exactly one of window, freeze, approval, zoneBudget, surge,
                          availablePolicy, labelCheck and webhook
                    properties:
                      name:
                        description: Unique in the policy. Refusals, the status and skipping refer to it.
                        type: string
                        minLength: 1
                      disabled:
                        description: Leave the rule out.
                        type: boolean
                      conditions:
                        description: Apply only to pods that meet one of these configured conditions.
                        type: array
                        items: {type: string}
                      filter:
                        description: Narrows the rule to some of the selected pods.
                        type: object
                        required: [labelSelector]
                        properties:
                          labelSelector:
                            description: Apply only to pods that match.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties: *selector
                      window:
                        description: Pods pass only while one of the periods is open.
                        type: object
                        required: [timeZone, periods]
                        properties: &schedule
                          timeZone:
                            description: The IANA zone of every time here, such as Europe/Berlin or UTC.
                            type: string
                          periods:
                            description: Each repeats or happens once. It includes its start and not its end.
                            type: array
                            minItems: 1
                            maxItems: 50
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: >-
                                    has(self.cron) == has(self.duration)
                                    && has(self.from) == has(self.until)
                                    && has(self.cron) != has(self.from)
                                  message: needs either cron and duration, or from and until
                              properties:
                                cron:
                                  description: When it starts, in five fields, such as "0 22 * * mon-thu".
                                  type: string
                                duration:
                                  description: The elapsed time from each start to its end, such as 4h.
                                  type: string
                                from:
                                  description: Its start in local time with no offset, such as 2026-12-20T00:00.
                                  type: string
                                until:
                                  description: Its end, in the same form.
                                  type: string
                      freeze:
                        description: No pod passes while one of the periods is open.
                        type: object
                        required: [timeZone, periods]
                        properties: *schedule
                      approval:
                        description: A pod passes only while a DisruptionApproval names its UID and this policy.
                        type: object
                        required: [validFor]
                        properties:
                          validFor:
                            description: How long an approval counts from its creation, such as 8h.
                            type: string
                      zoneBudget:
                        description: A budget over all selected pods that serves one zone at a time.
                        type: object
                        required: [maxUnavailableValue, coolDown]
                        x-kubernetes-validations:
                          - rule: has(self.nodeLabel) != has(self.podLabel)
                            message: needs exactly one of nodeLabel and podLabel
                        properties:
                          nodeLabel:
                            description: The label of a pod's node that names its zone.
                            type: string
                          podLabel:
                            description: The label of the pod itself that names its zone.
                            type: string
                          maxUnavailableValue: &most
                            description: How many may be down or granted. A percentage rounds up.
                            anyOf: [{type: integer}, {type: string}]
                            x-kubernetes-int-or-string: true
                          coolDown:
                            description: How long a zone must have been whole before the next begins, such as 10m.
                            type: string
                      surge:
                        description: >-
                          A Deployment's pod passes only once a replacement is available. Write it as {}.
                          The service needs the setting surge.
                        type: object
                      availablePolicy:
                        description: A budget over all selected pods.
                        type: object
                        x-kubernetes-validations:
                          - rule: has(self.maxUnavailableValue) || has(self.minAvailableValue)
                            message: needs maxUnavailableValue or minAvailableValue
                        properties:
                          maxUnavailableValue: *most
                          minAvailableValue:
                            description: How many must stay available. A percentage rounds down.
                            anyOf: [{type: integer}, {type: string}]
                            x-kubernetes-int-or-string: true
                      labelCheck:
                        description: A pod passes only while its labels match.
                        type: object
                        required: [requires]
                        properties:
                          requires:
                            description: The labels that a pod needs in order to pass.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties: *selector
                      webhook:
                        description: An outside server that must approve each pod.
                        type: object
                        required: [clientConfig]
                        properties:
                          clientConfig:
                            description: How to reach the server.
                            type: object
                            required: [url]
                            properties:
                              url:
                                description: Where to POST the pods that wait.
                                type: string
                              caBundle: &bundle
                                description: Base64 of the PEM certificates to trust for this URL.
                                type: string
                              poll:
                                description: How to follow a task that the server starts.
                                type: object
                                required: [url]
                                properties:
                                  url:
                                    description: Where to GET the task's progress.
                                    type: string
                                  caBundle: *bundle
                                  rawQueryKey:
                                    description: The query key of the task's id, by default task-id.
                                    type: string
                                  intervalSeconds:
                                    description: The time between polls, by default 5.
                                    type: integer
                                    format: int64
                                  timeoutSeconds:
                                    description: When to give the task up and ask anew, by default 60.
                                    type: integer
                                    format: int64
                          failurePolicy:
                            description: >-
                              Fail or Ignore. A failed call holds the pod under both, unless the
                              service runs with honor-failure-policy.
                            type: string
                          parameters:
                            description: Strings to send with each pod.
                            type: array
                            items:
                              type: object
                              properties:
                                key: {type: string, description: The parameter's name.}
                                value: {type: string, description: A fixed value.}
                                valueFrom:
                                  description: A value that is taken from the pod.
                                  type: object
                                  properties:
                                    type:
                                      description: Ignored. It lets a PodTransitionRule's rule be copied.
                                      type: string
                                    fieldRef:
                                      description: The field to send.
                                      type: object
                                      x-kubernetes-map-type: atomic
                                      required: [fieldPath]
                                      properties:
                                        apiVersion:
                                          description: Ignored. The path is always into a v1 Pod.
                                          type: string
                                        fieldPath:
                                          description: A path into the pod, such as status.podIP.
                                          type: string
            status:
              description: The verdicts, as the service last published them.
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that was evaluated.
                  type: integer
                  format: int64
                updateTime:
                  description: When the status last changed.
                  type: string
                  format: date-time
                conditions:
                  description: Enforced says whether the guard holds pods to the rules as written.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, description: The condition's name.}
                      status: {type: string, description: True or False.}
                      reason:
                        description: Guarding, or else NamespaceNotLabelled, GuardOff or InvalidRule.
                        type: string
                      message: {type: string, description: The reason in words.}
                      observedGeneration:
                        description: The generation of the spec that it is about.
                        type: integer
                        format: int64
                      lastTransitionTime:
                        description: When its status last changed.
                        type: string
                        format: date-time
                targets:
                  description: The selected pods.
                  type: array
                  items: {type: string}
                details:
                  description: The verdict on each pod for which a request is open.
                  type: array
                  items:
                    type: object
                    required: [passed]
                    properties:
                      name: {type: string, description: The pod's name.}
                      uid: {type: string, description: "The pod's UID, which an approval must name."}
                      stage: {type: string, description: Always PreCheck.}
                      passed: {type: boolean, description: Whether the pod may go.}
                      passedRules:
                        description: The rules that it has passed.
                        type: array
                        items: {type: string}
                      rejectInfo:
                        description: What holds it.
                        type: array
                        items:
                          type: object
                          properties:
                            ruleName: {type: string, description: The rule's name.}
                            reason: {type: string, description: Why the rule refuses.}
                zone:
                  description: The zone whose turn it is.
                  type: object
                  properties:
                    name: {type: string, description: The value of the zone's label.}
                    coolDownEnds:
                      description: When another zone may begin. Absent until this one is whole again.
                      type: string
                      format: date-time
                surges:
                  description: The pods that are being replaced before they go.
                  type: array
                  items:
                    type: object
                    properties:
                      pod: {type: string, description: The pod's name.}
                      deployment: {type: string, description: The name of its Deployment.}
                      returning:
                        description: It is being given back to its ReplicaSet.
                        type: boolean
                ruleStates:
                  description: The polling tasks of each webhook rule, running and recent.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string, description: The rule's name.}
                      webhookStatus:
                        description: Its tasks.
                        type: object
                        properties:
                          taskStates:
                            description: Those that are running.
                            type: array
                            items: &task
                              type: object
                              properties:
                                taskId: {type: string, description: The server's name for the task.}
                                processing:
                                  description: The pods that wait for it.
                                  type: array
                                  items: {type: string}
                                approved:
                                  description: The pods that it has approved.
                                  type: array
                                  items: {type: string}
                                beginTime:
                                  description: When it began.
                                  type: string
                                  format: date-time
                                lastTime:
                                  description: When the server was last asked about it.
                                  type: string
                                  format: date-time
                                message: {type: string, description: What the server last said.}
                          history:
                            description: Those that ended in the last 10 minutes.
                            type: array
                            items: *task
