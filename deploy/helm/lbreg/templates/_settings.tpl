{{/* Takes the values and the data of the ConfigMap lbreg-settings. */}}
{{- define "lbreg.editSettings" -}}
  {{- $values := index . 0 -}}
  {{- $data := index . 1 -}}
  {{- $nats := $values.externalNATS -}}
  {{- if $nats.url -}}
    {{- if contains "@" $nats.url -}}
      {{- fail "externalNATS.url would put a password in a ConfigMap: use externalNATS.credentialsSecret" -}}
    {{- end -}}
    {{- $_ := set $data "LBREG_NATS_URL" $nats.url -}}
    {{- $_ := set $data "LBREG_NATS_REPLICAS" (toString $nats.replicas) -}}
    {{- $_ := unset $data "LBREG_PEERS" -}}
  {{- else if or $nats.credentialsSecret $nats.caSecret -}}
    {{- fail "externalNATS names a Secret and no server: set externalNATS.url" -}}
  {{- end -}}
  {{- if include "lbreg.natsCA" $values -}}
    {{- $_ := set $data "LBREG_NATS_CA_FILE" "/etc/lbreg/nats/ca.crt" -}}
  {{- end -}}

  {{- $elsewhere := dict
    "LBREG_NAMESPACE" "helm's --namespace"
    "LBREG_NATS_URL" "externalNATS.url"
    "LBREG_NATS_PASSWORD" "externalNATS.credentialsSecret" -}}
  {{- range $name, $value := $values.settings -}}
    {{- with get $elsewhere $name -}}
      {{- fail (printf "settings cannot have %s: use %s" $name .) -}}
    {{- end -}}
    {{- /* toString would write a large number with an exponent. */ -}}
    {{- $_ := set $data $name (kindIs "string" $value | ternary $value (toJson $value)) -}}
  {{- end -}}
{{- end -}}
