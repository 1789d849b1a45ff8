{{/* Takes the values and the spec of one of lbreg's pods, and points it at externalNATS. */}}
{{- define "lbreg.useExternalNATS" -}}
  {{- $nats := (index . 0).externalNATS -}}
  {{- $spec := index . 1 -}}
  {{- $container := first $spec.containers -}}
  {{- /* Replicas copy from any pod that has this port. */ -}}
  {{- if $container.ports -}}
    {{- include "lbreg.remove" (list $container "ports" "peers") -}}
  {{- end -}}
  {{- /* nodeevents does not connect to NATS. */ -}}
  {{- if and $nats.credentialsSecret (not (has "nodeevents" $container.args)) -}}
    {{- include "lbreg.remove" (list $container "env" "PASSWORD_PREFIX" "PASSWORD_SUFFIX") -}}
    {{- range $name, $key := dict "LBREG_NATS_USER" "username" "LBREG_NATS_PASSWORD" "password" -}}
      {{- $from := dict "secretKeyRef" (dict "name" $nats.credentialsSecret "key" $key) -}}
      {{- include "lbreg.put" (list $container "env" (dict "name" $name "valueFrom" $from)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/*
Takes the spec of one of lbreg's pods, and the Secret with the CA of NATS. The volume is not optional, so a pod
waits for the Secret and does not crash without it.
*/}}
{{- define "lbreg.trustNATS" -}}
  {{- $spec := index . 0 -}}
  {{- $secret := dict "secretName" (index . 1) "items" (list (dict "key" "ca.crt" "path" "ca.crt")) -}}
  {{- include "lbreg.put" (list $spec "volumes" (dict "name" "nats-ca" "secret" $secret)) -}}
  {{- $mount := dict "name" "nats-ca" "mountPath" "/etc/lbreg/nats" "readOnly" true -}}
  {{- include "lbreg.put" (list (first $spec.containers) "volumeMounts" $mount) -}}
{{- end -}}

{{/* Takes the values, and prints the name of the Secret with the CA of NATS, if there is one. */}}
{{- define "lbreg.natsCA" -}}
  {{- if .externalNATS.url -}}
    {{- .externalNATS.caSecret | default "" -}}
  {{- else if eq .layout "knative" -}}
    lbreg-nats-tls
  {{- end -}}
{{- end -}}
