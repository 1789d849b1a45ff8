apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-bridge
rules:
  # It watches only pods that are backends, that a readiness gate names, or that have its own gate.
  - apiGroups: [""]
    resources: [nodes, services, pods]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbregistrars, lbledgers, lbholds, nodecleans]
    verbs: [list, watch]
  # Its UID names the cluster.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [lbreg]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-nodeevents
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [nodecleans]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-reconcile
rules:
  # To check that a node or a pod still exists before it is added.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbregistrars]
    verbs: [get, patch]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbledgers]
    verbs: [get, list, create, update, delete]
  # To report a ledger that cannot be saved, and to move one out of the status.
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbregistrars/status]
    verbs: [patch]
  # To tell the deletion of a registrar from that of the CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [lbregistrars.nodes.peppy-ratio.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-reconcile
  namespace: lbreg-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-status
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbregistrars, lbledgers]
    verbs: [get, list]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [nodecleans]
    verbs: [get, patch]
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbregistrars/status, nodecleans/status]
    verbs: [patch]
  # Events of cluster-scoped objects go in the namespace default, and a Role
  # there would be moved by any overlay that sets a namespace.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
