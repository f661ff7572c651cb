{{- define "oarlock.deployment" }}
{{- $serves := ne .name "issuer" }}
{{- $isObserver := eq .name "observer" }}
{{- $hasRoutes := or .values.routes .values.routesSecret }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "oarlock.metadata" (dict "of" .) }}
spec:
  replicas: {{ int .values.replicas }}
  {{- if $isObserver }}
  strategy: {type: Recreate}
  {{- else if .hostNetwork }}
  # A new pod may have no node to go to until an old one has given up its ports.
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  {{- else }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "oarlock.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "oarlock.labels" (list . .values.podLabels) | nindent 8 }}
      {{- with .values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .fullName }}
      {{- include "oarlock.pod" . | nindent 6 }}
      {{- if .hostNetwork }}
      hostNetwork: true
      # To find the gateway by its Service's name.
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "oarlock.selector" . | nindent 14 }}
      containers:
        - name: {{ toYaml .name }}
          {{- include "oarlock.container" . | nindent 10 }}
          args:
            - serve
            - {{ toYaml .name }}
            - --probe-address=[::]:{{ .ports.metrics }}
            {{- if $serves }}
            - --address=[::]:{{ .ports.grpc }}
            - --tls-dir=/etc/oarlock/tls
            - --token-file=/var/run/oarlock/token
            {{- end }}
            {{- if .isService }}
            - --gateway=oarlock-gateway.{{ .root.Release.Namespace }}.svc:7400
            {{- else if $serves }}
            - --advertise-address=$(POD_IP):7400
            {{- end }}
            {{- if .webhooks }}
            - --admission-address=[::]:{{ .ports.webhook }}
            {{- end }}
            {{- if $isObserver }}
            - --database=/var/lib/oarlock/history.db
            {{- end }}
            {{- if $hasRoutes }}
            - --routes-file=/etc/oarlock/routes/routes.yaml
            {{- end }}
            {{- include "oarlock.flags" .settings | trim | nindent 12 }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- range .values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .ports.metrics }}}
            {{- if $serves }}
            - {name: grpc, containerPort: {{ .ports.grpc }}}
            {{- end }}
            {{- if .webhooks }}
            - {name: webhook, containerPort: {{ .ports.webhook }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            {{- /* The observer may first copy and upgrade a large database, and a kill undoes that. */}}
            failureThreshold: {{ ternary 1800 150 $isObserver }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          {{- if .webhooks }}
          # The API server goes on calling a replica until it hears that the replica is leaving.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $serves }}
            - {name: tls, mountPath: /etc/oarlock/tls, readOnly: true}
            - {name: token, mountPath: /var/run/oarlock, readOnly: true}
            {{- end }}
            {{- if $isObserver }}
            - {name: history, mountPath: /var/lib/oarlock}
            {{- end }}
            {{- if $hasRoutes }}
            - {name: routes, mountPath: /etc/oarlock/routes, readOnly: true}
            {{- end }}
            {{- range .values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $serves }}
        # Naming the keys holds the pod back until the Secret has been filled.
        - name: tls
          secret:
            secretName: {{ .fullName }}-tls
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
              - {key: ca.crt, path: ca.crt}
        - name: token
          projected:
            sources:
              - serviceAccountToken:
                  path: token
                  audience: oarlock
                  expirationSeconds: {{ int .values.tokenSeconds }}
        {{- end }}
        {{- if $isObserver }}
        - name: history
          persistentVolumeClaim:
            claimName: {{ .values.storage.existingClaim | default .fullName | quote }}
        {{- end }}
        {{- if $hasRoutes }}
        - name: routes
          secret:
            secretName: {{ .values.routesSecret | default "oarlock-observer-routes" | quote }}
        {{- end }}
        {{- range .values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "oarlock.metadata" (dict "of" .) }}
spec:
  # Neither a single replica nor a broken one can hold up a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "oarlock.selector" . | nindent 6 }}
{{- end }}
