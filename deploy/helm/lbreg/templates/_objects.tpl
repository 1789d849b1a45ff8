{{/*
The chart has no manifests of its own for lbreg or NATS. It reads those in generated/, which come from the kustomize
bases, and edits them by the values. A helper that edits changes its argument in place, and prints nothing.
*/}}

{{/* Takes the root and a file in generated/. Prints the file's objects as a list, in the release's namespace. */}}
{{- define "lbreg.read" -}}
  {{- $root := index . 0 -}}
  {{- $text := $root.Files.Get (print "generated/" (index . 1)) | replace "\r\n" "\n" -}}
  {{- $text = replace "namespace: lbreg-system" (printf "namespace: %q" $root.Release.Namespace) $text -}}
  {{- $text = regexReplaceAll "lbreg-settings-\\w+" $text "lbreg-settings" -}}
  {{- $objects := list -}}
  {{- range splitList "\n---\n" $text -}}
    {{- with fromYaml (print . "\n") -}}
      {{- $objects = append $objects . -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $objects -}}
{{- end -}}

{{/* Prints an object as a document. One that holds the user's data outlasts the release. */}}
{{- define "lbreg.print" -}}
  {{- if dig "labels" "lbreg.dev/keep" "" .metadata -}}
    {{- $_ := merge .metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) -}}
  {{- end -}}
  {{- printf "\n---\n%s\n" (toYaml .) -}}
{{- end -}}

{{/* Takes the root, and prints lbreg's image. */}}
{{- define "lbreg.image" -}}
  {{- required "no image of lbreg is published: run make push IMAGE=NAME:TAG, and give --set image=NAME:TAG" .Values.image -}}
{{- end -}}

{{/* Takes the values and the template of any pod. */}}
{{- define "lbreg.editPod" -}}
  {{- $values := index . 0 -}}
  {{- $pod := index . 1 -}}
  {{- with $values.podAnnotations -}}
    {{- $_ := mergeOverwrite $pod.metadata (dict "annotations" (deepCopy .)) -}}
  {{- end -}}
  {{- with $values.imagePullSecrets -}}
    {{- $_ := set $pod.spec "imagePullSecrets" . -}}
  {{- end -}}
{{- end -}}

{{/* Takes the values and the template of a pod that is not Knative's. */}}
{{- define "lbreg.placePod" -}}
  {{- $pod := index . 1 -}}
  {{- range $field, $value := pick (index . 0) "nodeSelector" "tolerations" "priorityClassName" -}}
    {{- if $value -}}
      {{- $_ := set $pod.spec $field $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Takes the values and a claim. */}}
{{- define "lbreg.editClaim" -}}
  {{- $storage := (index . 0).storage -}}
  {{- $spec := (index . 1).spec -}}
  {{- $_ := set $spec.resources.requests "storage" $storage.size -}}
  {{- with $storage.className -}}
    {{- $_ := set $spec "storageClassName" . -}}
  {{- end -}}
{{- end -}}

{{/* Takes the template of a pod, and gives it a data folder that does not keep its node from being scaled down. */}}
{{- define "lbreg.useEmptyDir" -}}
  {{- include "lbreg.put" (list .spec "volumes" (dict "name" "data" "emptyDir" dict)) -}}
  {{- $annotations := dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "data" -}}
  {{- $_ := merge .metadata (dict "annotations" $annotations) -}}
{{- end -}}

{{/* Takes a map, one of its keys that has a list, and names. Removes the items that have those names. */}}
{{- define "lbreg.remove" -}}
  {{- $names := slice . 2 -}}
  {{- $kept := list -}}
  {{- range get (index . 0) (index . 1) | default list -}}
    {{- if not (has .name $names) -}}
      {{- $kept = append $kept . -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set (index . 0) (index . 1) $kept -}}
{{- end -}}

{{/* Takes a map, one of its keys that has a list, and an item. It replaces any item of the same name. */}}
{{- define "lbreg.put" -}}
  {{- $item := index . 2 -}}
  {{- $items := list -}}
  {{- range get (index . 0) (index . 1) | default list -}}
    {{- $items = append $items (eq .name $item.name | ternary $item .) -}}
  {{- end -}}
  {{- $_ := set (index . 0) (index . 1) (append $items $item | uniq) -}}
{{- end -}}
