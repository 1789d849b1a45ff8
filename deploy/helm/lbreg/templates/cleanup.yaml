{{- /* After an uninstall, a Job undoes what lbreg did at run time and what could block the cluster. */ -}}
{{- define "lbreg.cleanupHook" -}}
helm.sh/hook: post-delete
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-cleanup
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    {{- include "lbreg.cleanupHook" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-cleanup
  annotations:
    {{- include "lbreg.cleanupHook" . | nindent 4 }}
rules:
  # To check that lbreg is gone.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [lbholds.nodes.peppy-ratio.dev]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingwebhookconfigurations
      - mutatingwebhookconfigurations
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    resourceNames: [lbreg-admission]
    verbs: [delete]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbholds]
    verbs: [list, delete]
  # For the readiness gates, and the annotation that cluster-autoscaler waits for.
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/status, nodes]
    verbs: [patch]
  # For the finalizers and the statuses.
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbregistrars, lbledgers, nodecleans]
    verbs: [get, list]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbregistrars, lbregistrars/status, nodecleans]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-cleanup
  annotations:
    {{- include "lbreg.cleanupHook" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-cleanup}
subjects:
  - {kind: ServiceAccount, name: lbreg-cleanup, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: lbreg-cleanup
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    {{- include "lbreg.cleanupHook" . | nindent 4 }}
    helm.sh/hook-weight: "1"
    # It names any backend that is left draining.
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 3
  template:
    {{- include "lbreg.jobPod" (list . "cleanup") | nindent 4 }}
