# Admission runs wherever the bridge does.
apiVersion: v1
kind: Service
metadata:
  name: lbreg-admission
  namespace: lbreg-system
spec:
  selector:
    lbreg.dev/admission: "true"
  ports:
    - {name: admission, port: 9443}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-admission
rules:
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbholds]
    verbs: [get, create, patch, delete]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbholds/status]
    verbs: [patch]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [nodecleans]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces, nodes, pods]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  # For its readiness gate.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # For one annotation. The policy lbreg-node-writes refuses anything else.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # It creates these by server-side apply, which RBAC can limit to a name.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingwebhookconfigurations
      - mutatingwebhookconfigurations
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    resourceNames: [lbreg-admission]
    verbs: [get, create, patch]
  # That CRD owns them, so that they go with it.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [lbholds.nodes.peppy-ratio.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-admission
  namespace: lbreg-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [lbreg-admission]
    verbs: [get, create, patch, update]
  # No pod can have this name, so the eviction only tests the webhook.
  - apiGroups: [""]
    resources: [pods/eviction]
    resourceNames: ["lbreg:doctor"]
    verbs: [create]
