{{/* The issuer only fills what exists, so that its rights can be limited to names. */}}
{{- define "oarlock.certificate" }}
{{- $certificates := .root.Values.certificates }}
{{- $secret := printf "%s-tls" .fullName }}
{{- if eq .name "issuer" }}
{{- range list "Secret" "ConfigMap" }}
---
apiVersion: v1
kind: {{ . }}
{{ include "oarlock.metadata" (dict "of" $ "name" "oarlock-ca") }}
{{- end }}

{{- else if eq $certificates.source "issuer" }}
{{- $grant := dict "of" . "name" (printf "oarlock-issuer-for-%s" .name) "accounts" (list "oarlock-issuer") }}
{{- $verbs := list "get" "update" }}
---
apiVersion: v1
kind: Secret
{{ include "oarlock.metadata" (dict "of" . "name" $secret) }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $secret) "verbs" $verbs }}
{{- include "oarlock.grant" (merge (dict "rules" (list $rule)) $grant) }}
{{- $rules := list }}
{{- range $type, $_ := .webhooks }}
{{- $rules = append $rules (dict
  "apiGroups" (list "admissionregistration.k8s.io")
  "resources" (list (printf "%swebhookconfigurations" $type))
  "resourceNames" (list (include "oarlock.clusterName" (list $.root $.fullName)))
  "verbs" $verbs
) }}
{{- end }}
{{- include "oarlock.grant" (merge (dict "cluster" true "rules" $rules) $grant) }}

{{- else if eq $certificates.source "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "oarlock.metadata" (dict "of" .) }}
spec:
  secretName: {{ $secret }}
  dnsNames: [{{ .fullName }}.{{ .root.Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ toJson $certificates.issuerRef }}
{{- end }}
{{- end }}
