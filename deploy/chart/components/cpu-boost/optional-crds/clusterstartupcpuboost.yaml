apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterstartupcpuboosts.oarlock.dev
spec:
  group: oarlock.dev
  scope: Cluster
  names:
    kind: ClusterStartupCPUBoost
    listKind: ClusterStartupCPUBoostList
    plural: clusterstartupcpuboosts
    singular: clusterstartupcpuboost
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Active
          type: string
          jsonPath: .status.conditions[?(@.type=="Active")].status
        - name: Boosted
          type: integer
          jsonPath: .status.activeContainerBoosts
        - name: Total
          type: integer
          jsonPath: .status.totalContainerBoosts
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A StartupCPUBoost for many namespaces. One in a pod's own namespace wins.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            namespaceSelector:
              description: The namespaces to boost in. Absent or empty means all of them.
              type: object
              x-kubernetes-map-type: atomic
              properties:
                matchLabels:
                  description: Labels that a namespace must have.
                  type: object
                  additionalProperties: {type: string}
                matchExpressions:
                  description: Tests that a namespace's labels must all pass.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [key, operator]
                    properties:
                      key: {type: string}
                      operator:
                        description: In, NotIn, Exists or DoesNotExist.
                        type: string
                      values:
                        description: For In and NotIn only.
                        type: array
                        x-kubernetes-list-type: atomic
                        items: {type: string}
            selector:
              description: The pods to boost, in those namespaces. Absent or empty means all of them.
              type: object
              x-kubernetes-map-type: atomic
              properties:
                matchLabels:
                  description: Labels that a pod must have.
                  type: object
                  additionalProperties: {type: string}
                matchExpressions:
                  description: Tests that a pod's labels must all pass.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [key, operator]
                    properties:
                      key: {type: string}
                      operator:
                        description: In, NotIn, Exists or DoesNotExist.
                        type: string
                      values:
                        description: For In and NotIn only.
                        type: array
                        x-kubernetes-list-type: atomic
                        items: {type: string}
            spec:
              type: object
              required: [durationPolicy]
              properties:
                resourcePolicy:
                  description: Which containers get how much. Without it, nothing is boosted.
                  type: object
                  required: [containerPolicies]
                  properties:
                    containerPolicies:
                      description: The first entry that matches a container applies to it.
                      type: array
                      minItems: 1
                      items:
                        type: object
                        properties:
                          containerName:
                            description: A container's exact name. Deprecated for matchContainers.
                            type: string
                          matchContainers:
                            description: The containers that this entry is for.
                            type: object
                            required: [type, value]
                            properties:
                              type:
                                type: string
                                enum: [ExactName, RegexName]
                              value:
                                description: A name, or an RE2 expression found anywhere in one.
                                type: string
                          percentageIncrease:
                            description: Add a share to the request and the limit, rounded up to 10m.
                            type: object
                            required: [value]
                            properties:
                              value: {type: integer, format: int64, minimum: 1}
                          fixedResources:
                            description: Raise CPU to these values. None is ever lowered or added.
                            type: object
                            required: [requests]
                            properties:
                              requests:
                                description: The CPU request during the boost.
                                x-kubernetes-int-or-string: true
                                anyOf: [{type: integer}, {type: string}]
                                pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              limits:
                                description: The CPU limit during the boost.
                                x-kubernetes-int-or-string: true
                                anyOf: [{type: integer}, {type: string}]
                                pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                durationPolicy:
                  description: When the boost ends. With both policies, whichever comes first.
                  type: object
                  properties:
                    fixedDuration:
                      description: This long after the pod is scheduled.
                      type: object
                      required: [unit, value]
                      properties:
                        unit:
                          type: string
                          enum: [Seconds, Minutes]
                        value: {type: integer, format: int64, minimum: 1}
                    podCondition:
                      description: When the pod has this condition, such as Ready with "True".
                      type: object
                      properties:
                        type: {type: string}
                        status: {type: string}
            status:
              type: object
              properties:
                activeContainerBoosts:
                  description: Containers that are boosted now.
                  type: integer
                  format: int32
                totalContainerBoosts:
                  description: Containers that were ever boosted.
                  type: integer
                  format: int32
                conditions:
                  description: >-
                    Active says whether new pods are boosted, and if not, why. PodsRefused names
                    pods that run unboosted because admission refuses them with the boost.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status:
                        type: string
                        enum: ["True", "False", Unknown]
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
                installs:
                  description: >-
                    The share of each installation of Oarlock, which only that one writes. The
                    fields above are their sum.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: The namespace that it is installed in.
                        type: string
                      activeContainerBoosts: {type: integer, format: int32}
                      totalContainerBoosts: {type: integer, format: int32}
                      conditions:
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [type]
                        items:
                          type: object
                          required: [type, status, reason, message, lastTransitionTime]
                          properties:
                            type: {type: string}
                            status:
                              type: string
                              enum: ["True", "False", Unknown]
                            reason: {type: string}
                            message: {type: string}
                            lastTransitionTime: {type: string, format: date-time}
                            observedGeneration: {type: integer, format: int64, minimum: 0}
