{{/*
The Job runs after the release's objects have gone, so that nothing redoes what it undoes, and so
that its failure cannot leave a webhook behind. It therefore brings its own account.

Only a real cluster reports kinds among its API versions. `helm template` thus leaves the Job out,
where kubectl would start it at once.
*/}}
{{- define "oarlock.cleanup" }}
{{- if .root.Capabilities.APIVersions.Has "batch/v1/Job" }}
{{- $name := printf "%s-cleanup" .fullName }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $component := set (omit . "rbac") "rbac" (deepCopy .rbac) }}
{{- $own := list (dict "apiGroups" (list "apps") "resources" (list "deployments") "resourceNames" (list .fullName) "verbs" (list "get")) }}
{{- $_ := set $component.rbac "namespaceRules" (concat $own (.rbac.namespaceRules | default list)) }}
{{- $_ := set $component.rbac "rules" (append .rbac.rules (dict
  "apiGroups" (list "admissionregistration.k8s.io")
  "resources" (list "mutatingwebhookconfigurations" "validatingwebhookconfigurations")
  "resourceNames" (list (include "oarlock.clusterName" (list .root .fullName)))
  "verbs" (list "get" "delete")
)) }}
{{- include "oarlock.account" (dict "of" $component "name" $name "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
{{ include "oarlock.metadata" (dict "of" . "name" $name "annotations" (merge (dict "helm.sh/hook-weight" "1") $hook)) }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- merge (include "oarlock.selector" (dict "name" "cleanup") | fromYaml) .values.podLabels | toYaml | nindent 8 }}
      {{- with .values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "oarlock.pod" . | nindent 6 }}
      containers:
        - name: cleanup
          {{- include "oarlock.container" . | nindent 10 }}
          args:
            - cleanup
            - {{ .name }}
            {{- include "oarlock.flags" .settings | trim | nindent 12 }}
          env: {{ toJson .values.env }}
          volumeMounts: {{ toJson .values.volumeMounts }}
      volumes: {{ toJson .values.volumes }}
{{- end }}
{{- end }}
