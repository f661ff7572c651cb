# Accepts every Route that Knative's CRD accepts. The controller reports a refusal in
# the Ready condition.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routes.serving.knative.dev
spec:
  group: serving.knative.dev
  scope: Namespaced
  names:
    kind: Route
    plural: routes
    singular: route
    shortNames: [rt]
    categories: [all, knative, serving]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: URL, type: string, jsonPath: .status.url}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - name: Message
          type: string
          jsonPath: '.status.conditions[?(@.type=="Ready")].message'
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: An address, and the Revisions that get its requests.
          properties:
            spec:
              type: object
              properties:
                traffic:
                  type: array
                  description: Which Revisions get requests. The percents must add up to 100.
                  items:
                    type: object
                    properties:
                      revisionName: {type: string, description: A Revision to stay on.}
                      configurationName:
                        type: string
                        description: A Configuration whose latest ready Revision to follow.
                      latestRevision:
                        type: boolean
                        description: Defaults to true exactly when there is no revisionName.
                      percent: {type: integer, format: int64, default: 0}
                      tag: {type: string, description: Gives the target a host of its own.}
                      url: {type: string, description: Refused. It belongs in the status.}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  description: Ready sums up AllTrafficAssigned, IngressReady and CertificateProvisioned.
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: &string {type: string}
                      status: *string
                      reason: *string
                      message: *string
                      severity: *string
                      lastTransitionTime: *string
                annotations: {type: object, additionalProperties: *string}
                url: {type: string, description: The public address if there is one.}
                address:
                  type: object
                  description: The address inside the cluster.
                  properties: {url: *string, name: *string, audience: *string, CACerts: *string}
                traffic:
                  type: array
                  description: Where requests go now.
                  items:
                    type: object
                    properties:
                      revisionName: *string
                      configurationName: *string
                      latestRevision: {type: boolean}
                      percent: {type: integer, format: int64}
                      tag: *string
                      url: *string
