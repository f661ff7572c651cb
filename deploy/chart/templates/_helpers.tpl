{{/*
Every template takes a component, which components.yaml makes:
  root         the chart's context
  name         gateway, issuer or a controller's name
  fullName     the name of its objects
  isService    whether it is a controller
  isExtra      whether it is one of extraControllers
  observing    whether it has the setting observe-only
  values       its own values over the defaults
  settings     its flags, but for those that concern only a server
  rbac         its rbac.yaml, or the same keys of its values
  webhooks     its webhooks.yaml, or its value webhooks
  ports        the numbers of grpc, metrics and webhook
  hostNetwork  whether its pods are on their node's network
*/}}

{{/* Takes (list root name). oarlock.installation.cluster_name has the same rule. */}}
{{- define "oarlock.clusterName" -}}
{{- $namespace := (first .).Release.Namespace -}}
{{ last . }}{{ if ne $namespace "oarlock-system" }}.{{ $namespace }}{{ end }}
{{- end }}

{{- define "oarlock.selector" -}}
app.kubernetes.io/name: oarlock
app.kubernetes.io/component: {{ toYaml .name }}
{{- end }}

{{/* Takes (list component labels). The chart's own labels win over those, and those over commonLabels. */}}
{{- define "oarlock.labels" -}}
{{- $root := (first .).root }}
{{- $own := include "oarlock.selector" (first .) | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/instance" $root.Release.Name }}
{{- $_ := set $own "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- merge $own (last . | default dict) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* An object's metadata. Takes (dict "of" component), with any of name, cluster, labels, annotations. */}}
{{- define "oarlock.metadata" -}}
{{- $name := .name | default .of.fullName -}}
metadata:
  {{- if .cluster }}
  name: {{ include "oarlock.clusterName" (list .of.root $name) }}
  {{- else }}
  name: {{ $name }}
  namespace: {{ .of.root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "oarlock.labels" (list .of .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Metadata for what holds users' data: Helm, Argo CD and Flux must all leave it behind. */}}
{{- define "oarlock.kept" -}}
labels:
  oarlock.dev/keep: "true"
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Delete=false,Prune=false
  kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/* Takes a map of settings. The kubelet would expand $(NAME) in an argument, but not $$(NAME). */}}
{{- define "oarlock.flags" -}}
{{- range $name, $value := . }}
{{- if kindIs "slice" $value }}
{{- $value = join "," $value }}
{{- else if kindIs "invalid" $value }}
{{- continue }}
{{- else if not (kindIs "string" $value) }}
{{- $value = toJson $value }}
{{- end }}
- {{ printf "--%s=%s" $name $value | replace "$" "$$" | toJson }}
{{- end }}
{{- end }}

{{/* What a Deployment's pod and a Job's have in common. */}}
{{- define "oarlock.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with .values.runAsUser }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
{{- $secrets := .values.image.pullSecrets | default list }}
{{- $shared := (.root.Values.global).imagePullSecrets | default list }}
{{- range kindIs "slice" $shared | ternary $shared (list $shared) }}
{{- $secrets = append $secrets (kindIs "map" . | ternary . (dict "name" .)).name }}
{{- end }}
{{- with $secrets | compact | uniq }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "oarlock.container" -}}
{{- $image := .values.image -}}
{{- $repository := $image.repository -}}
{{- with (.root.Values.global).imageRegistry -}}
{{- /* The first part of a repository is a registry if it has a dot or a port, or is localhost. */ -}}
{{- $path := regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $repository "" -}}
{{- $repository = printf "%s/%s" (trimSuffix "/" .) $path -}}
{{- end -}}
{{- if $image.digest -}}
image: {{ printf "%s@%s" $repository $image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%v" $repository ($image.tag | default .root.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson .values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
