{{/*
Takes the list of components that have something to undo.

The Job runs after the release's objects have gone, so that nothing redoes what it undoes, and so
that its failure cannot leave a webhook behind. It therefore brings its own account. It is one Job
with a container for each service, since Helm stops at the first hook that fails.

An extra controller has a Job to itself, so that its image gets no other service's rights. That Job
runs later, so that it cannot hold up theirs.

Only a real cluster reports kinds among its API versions. `helm template` thus leaves the Job out,
where kubectl would start it at once.
*/}}
{{- define "oarlock.cleanup" }}
{{- $root := (first .).root }}
{{- if $root.Capabilities.APIVersions.Has "batch/v1/Job" }}
{{- $rules := list }}
{{- $local := list }}
{{- $volumes := list }}
{{- range . }}
{{- $rules = concat $rules .rbac.rules .values.extraRules (list (dict
  "apiGroups" (list "admissionregistration.k8s.io")
  "resources" (list "mutatingwebhookconfigurations" "validatingwebhookconfigurations")
  "resourceNames" (list (include "oarlock.clusterName" (list $root .fullName)))
  "verbs" (list "get" "delete")
)) }}
{{- $local = concat $local (.rbac.namespaceRules | default list) (list (dict
  "apiGroups" (list "apps")
  "resources" (list "deployments")
  "resourceNames" (list .fullName)
  "verbs" (list "get")
)) }}
{{- $volumes = concat $volumes .values.volumes }}
{{- end }}
{{- /* A hook replaces any object of its name, so a subchart's must not be named as its parent's. */}}
{{- $owner := $root.Release.Name }}
{{- if contains "/charts/" $root.Template.BasePath }}
{{- $owner = printf "%s-%s" $owner (kebabcase $root.Chart.Name) | trunc 55 }}
{{- end }}
{{- $fullName := printf "%s-cleanup" $owner }}
{{- $weight := "1" }}
{{- if (first .).isExtra }}
{{- $fullName = printf "oarlock-cleanup-for-%s" (first .).name }}
{{- $weight = "2" }}
{{- end }}
{{- $job := dict
  "root" $root
  "name" "cleanup"
  "fullName" $fullName
  "values" (set (deepCopy (first .).values) "extraRules" list)
  "rbac" (dict "rules" (uniq $rules) "namespaceRules" $local)
}}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- include "oarlock.account" (dict "of" $job "name" $job.fullName "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
{{ include "oarlock.metadata" (dict "of" $job "annotations" (merge (dict "helm.sh/hook-weight" $weight) $hook)) }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "oarlock.labels" (list $job $job.values.podLabels) | nindent 8 }}
      {{- with $job.values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $job.fullName }}
      restartPolicy: Never
      {{- include "oarlock.pod" $job | nindent 6 }}
      containers:
        {{- range . }}
        - name: {{ toYaml .name }}
          {{- include "oarlock.container" . | nindent 10 }}
          args:
            - cleanup
            - {{ toYaml .name }}
            {{- include "oarlock.flags" .settings | trim | nindent 12 }}
          env: {{ toJson .values.env }}
          volumeMounts: {{ toJson .values.volumeMounts }}
        {{- end }}
      volumes: {{ uniq $volumes | default list | toJson }}
{{- end }}
{{- end }}
