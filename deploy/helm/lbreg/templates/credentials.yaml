{{- /*
A Job makes the passwords and the certificate of NATS in the cluster, and never changes one that exists. So they are
in no release and no rendered manifest, and an upgrade, a rollback or another "helm template" cannot change them.
*/ -}}
{{- if and (eq .Values.layout "knative") (not .Values.externalNATS.url) }}
{{- $pod := include "lbreg.jobPod" (list . "credentials" (print "--namespace=" .Release.Namespace)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-credentials
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-credentials
  namespace: {{ .Release.Namespace | quote }}
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-credentials
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-credentials}
subjects:
  - {kind: ServiceAccount, name: lbreg-credentials, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job's pod cannot change, so another pod gets another Job.
  name: lbreg-credentials-{{ sha256sum $pod | trunc 10 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  template:
    {{- $pod | nindent 4 }}
{{- end }}
