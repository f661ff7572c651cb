# Accepts every Service that Knative's CRD accepts. The controller reports a refusal in
# the Ready condition.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: services.serving.knative.dev
spec:
  group: serving.knative.dev
  scope: Namespaced
  names:
    kind: Service
    plural: services
    singular: service
    shortNames: [ksvc, kservice]
    categories: [all, knative, serving]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: URL, type: string, jsonPath: .status.url}
        - {name: LatestCreated, type: string, jsonPath: .status.latestCreatedRevisionName}
        - {name: LatestReady, type: string, jsonPath: .status.latestReadyRevisionName}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - name: Message
          type: string
          jsonPath: '.status.conditions[?(@.type=="Ready")].message'
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: An HTTP workload with a stable address, releases and rollbacks.
          properties:
            spec:
              type: object
              properties:
                template:
                  type: object
                  description: Each change to it makes a Revision.
                  properties:
                    spec:
                      type: object
                      description: The spec of each Revision, which is a pod to run.
                      # `make docs` copies the rest of this field from the Revision's CRD.
                      required: [containers]
                      properties:
                        containers:
                          type: array
                          description: With several, the one that has a port takes the requests.
                          items:
                            type: object
                            properties:
                              name: {type: string, description: Defaults to user-container.}
                              image: {type: string, description: A tag is pinned to a digest once.}
                              imagePullPolicy: &string {type: string}
                              command: &strings {type: array, items: *string}
                              args: *strings
                              workingDir: *string
                              terminationMessagePath: *string
                              terminationMessagePolicy: *string
                              ports:
                                type: array
                                description: At most one in the whole pod. Defaults to 8080.
                                items:
                                  type: object
                                  properties:
                                    containerPort: &int32 {type: integer, format: int32}
                                    name: {type: string, description: http1 (the default) or h2c.}
                                    protocol: {type: string, default: TCP}
                              env:
                                type: array
                                description: PORT, K_REVISION, K_CONFIGURATION and K_SERVICE are reserved.
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [name]
                                items:
                                  type: object
                                  required: [name]
                                  properties:
                                    name: *string
                                    value: *string
                                    valueFrom:
                                      type: object
                                      properties:
                                        configMapKeyRef: &keyRef
                                          type: object
                                          required: [key]
                                          properties:
                                            name: *string
                                            key: *string
                                            optional: &boolean {type: boolean}
                                        secretKeyRef: *keyRef
                                        fieldRef: &open
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        resourceFieldRef: *open
                              envFrom:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    prefix: *string
                                    configMapRef: &wholeRef
                                      type: object
                                      properties: {name: *string, optional: *boolean}
                                    secretRef: *wholeRef
                              resources:
                                type: object
                                properties:
                                  requests: &quantities
                                    type: object
                                    additionalProperties: &intOrString {x-kubernetes-int-or-string: true}
                                  limits: *quantities
                              readinessProbe: &probe
                                type: object
                                description: A handler with no port probes the serving port.
                                properties:
                                  exec:
                                    type: object
                                    properties: {command: *strings}
                                  grpc:
                                    type: object
                                    properties: {port: *int32, service: *string}
                                  tcpSocket:
                                    type: object
                                    properties: {port: *intOrString, host: *string}
                                  httpGet:
                                    type: object
                                    properties:
                                      port: *intOrString
                                      host: *string
                                      path: *string
                                      scheme: *string
                                      httpHeaders:
                                        type: array
                                        items:
                                          type: object
                                          required: [name, value]
                                          properties: {name: *string, value: *string}
                                  initialDelaySeconds: *int32
                                  periodSeconds: *int32
                                  timeoutSeconds: *int32
                                  successThreshold: *int32
                                  failureThreshold: *int32
                              livenessProbe: *probe
                              startupProbe: *probe
                              securityContext:
                                type: object
                                description: Privileges are refused unless the operator allows them.
                                properties:
                                  privileged: *boolean
                                  allowPrivilegeEscalation: *boolean
                                  readOnlyRootFilesystem: *boolean
                                  runAsNonRoot: *boolean
                                  runAsUser: &int64 {type: integer, format: int64}
                                  runAsGroup: *int64
                                  capabilities:
                                    type: object
                                    properties: {add: *strings, drop: *strings}
                                  seccompProfile:
                                    type: object
                                    required: [type]
                                    properties: {type: *string, localhostProfile: *string}
                              volumeMounts:
                                type: array
                                description: Read-only, except for emptyDir, ephemeral and claimed volumes.
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [mountPath]
                                items:
                                  type: object
                                  required: [name, mountPath]
                                  properties:
                                    name: *string
                                    mountPath: *string
                                    subPath: *string
                                    mountPropagation: *string
                                    readOnly: *boolean
                        initContainers: &openList {type: array, items: *open}
                        volumes:
                          type: array
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [name]
                          items:
                            type: object
                            required: [name]
                            properties:
                              name: *string
                              configMap: *open
                              secret: *open
                              projected: *open
                              emptyDir: *open
                              persistentVolumeClaim: *open
                              ephemeral: *open
                              csi: *open
                              image: *open
                              hostPath: *open
                        serviceAccountName: *string
                        automountServiceAccountToken: *boolean
                        imagePullSecrets:
                          type: array
                          description: Also used to look up digests, as are the ServiceAccount's.
                          items:
                            type: object
                            properties: {name: *string}
                        securityContext: *open
                        affinity: *open
                        nodeSelector: &stringMap {type: object, additionalProperties: *string}
                        tolerations: *openList
                        topologySpreadConstraints: *openList
                        schedulerName: *string
                        priorityClassName: *string
                        runtimeClassName: *string
                        dnsPolicy: *string
                        dnsConfig: *open
                        hostAliases: *openList
                        enableServiceLinks: {type: boolean, description: Defaults to false.}
                        shareProcessNamespace: *boolean
                        hostNetwork: &guarded
                          type: boolean
                          description: Refused unless the operator allows it.
                        hostPID: *guarded
                        hostIPC: *guarded
                        timeoutSeconds:
                          type: integer
                          format: int64
                          description: The pods' termination grace period. Defaults to 300.
                        containerConcurrency: &unenforced
                          type: integer
                          format: int64
                          description: Checked but not enforced, since nothing sits in the request path.
                        responseStartTimeoutSeconds: *unenforced
                        idleTimeoutSeconds: *unenforced
                    metadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          type: string
                          description: >-
                            The Revision's name, if it is not to be numbered. It must begin with
                            this object's name and a hyphen, and change whenever the template does.
                        namespace: *string
                        labels: *stringMap
                        annotations: *stringMap
                        finalizers: {type: array, items: *string}
                traffic:
                  type: array
                  description: Which Revisions get requests. The percents must add up to 100.
                  default: [{latestRevision: true, percent: 100}]
                  items:
                    type: object
                    properties:
                      revisionName: {type: string, description: A Revision to stay on.}
                      configurationName:
                        type: string
                        description: Refused in a Service, which follows its own.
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
                  description: Ready sums up ConfigurationsReady and RoutesReady.
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: *string
                      status: *string
                      reason: *string
                      message: *string
                      severity: *string
                      lastTransitionTime: *string
                annotations: *stringMap
                latestCreatedRevisionName:
                  type: string
                  description: The Revision of the present template.
                latestReadyRevisionName:
                  type: string
                  description: The newest Revision that has been Ready.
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
