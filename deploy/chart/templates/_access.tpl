{{/*
A role, and its binding to ServiceAccounts.
Takes (dict "of" component "rules" list "accounts" list), with any of name, cluster, annotations.
*/}}
{{- define "oarlock.grant" }}
{{- if .rules }}
{{- $kind := .cluster | default false | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "oarlock.metadata" . }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "oarlock.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ (include "oarlock.metadata" . | fromYaml).metadata.name }}
subjects:
  {{- range .accounts }}
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ quote $.of.root.Release.Namespace }}}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a list of rules. What they allow of reading. */}}
{{- define "oarlock.readOnly" }}
{{- $reading := list "get" "list" "watch" }}
{{- $rules := list }}
{{- range $rule := . }}
{{- $verbs := list }}
{{- range $rule.verbs }}{{ if has . $reading }}{{ $verbs = append $verbs . }}{{ end }}{{ end }}
{{- if has "*" $rule.verbs }}{{ $verbs = $reading }}{{ end }}
{{- if $verbs }}{{ $rules = append $rules (set (deepCopy $rule) "verbs" $verbs) }}{{ end }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{/* A ServiceAccount with a component's rights. Takes (dict "of" component "name" name), with annotations if any. */}}
{{- define "oarlock.account" }}
{{- $component := .of }}
{{- $common := $component.root.Files.Get "components/common/rbac.yaml" | replace "{name}" $component.name | fromYaml }}
{{- if eq $component.name "issuer" }}{{ $common = dict }}{{ end }}
{{- $rules := concat ($component.rbac.rules | default list) $component.values.extraRules }}
{{- $local := $component.rbac.namespaceRules | default list }}
{{- if $component.observing }}
{{- $rules = include "oarlock.readOnly" $rules | fromJsonArray }}
{{- $local = include "oarlock.readOnly" $local | fromJsonArray }}
{{- end }}
{{- $local = concat ($common.namespaceRules | default list) $local }}
{{- $annotations := merge (dict) (.annotations | default dict) $component.values.serviceAccountAnnotations }}
{{- $grant := dict "of" $component "name" .name "accounts" (list .name) "annotations" .annotations }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "oarlock.metadata" (dict "of" $component "name" .name "annotations" $annotations) }}
{{- include "oarlock.grant" (merge (dict "cluster" true "rules" (concat ($common.rules | default list) $rules)) $grant) }}
{{- include "oarlock.grant" (merge (dict "rules" $local) $grant) }}
{{- end }}

{{/* People see through Oarlock only what they may list, so their accounts get what the gateway gets. */}}
{{- define "oarlock.access" }}
{{- include "oarlock.account" (dict "of" . "name" .fullName) }}
{{- if .isService }}
{{- include "oarlock.grant" (dict
  "of" .
  "name" (printf "oarlock-gateway-for-%s" .name)
  "cluster" true
  "rules" (concat .rbac.gatewayRules .values.extraGatewayRules)
  "accounts" (list "oarlock-gateway" "oarlock-viewer" "oarlock-operator")
) }}
{{- end }}
{{- end }}

{{- define "oarlock.people" }}
{{- range $role, $rbac := .root.Files.Get "components/gateway/people.yaml" | fromYaml }}
{{- $name := printf "oarlock-%s" $role }}
{{- $grant := dict "of" $ "name" $name "accounts" (list $name) }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "oarlock.metadata" $grant }}
automountServiceAccountToken: false
{{- include "oarlock.grant" (merge (dict "cluster" true "rules" $rbac.rules) $grant) }}
{{- include "oarlock.grant" (merge (dict "rules" $rbac.namespaceRules) $grant) }}
{{- end }}
{{- end }}

{{/* A service's roles for people. An extra controller keeps a name that it had first. */}}
{{- define "oarlock.unboundRoles" }}
{{- range $role, $rbac := .root.Files.Get (printf "components/%s/people.yaml" .name) | fromYaml }}
{{- if not (get ($.root.Values.extraControllers | default dict) $role) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "oarlock.metadata" (dict "of" $ "name" (printf "oarlock-%s" $role) "cluster" true) }}
rules: {{- toYaml $rbac.rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
