apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-bridge
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-bridge}
subjects:
  - {kind: ServiceAccount, name: lbreg-bridge, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-bridge}
subjects:
  - {kind: ServiceAccount, name: lbreg-bridge, namespace: lbreg-system}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-nodeevents
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-nodeevents
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-nodeevents}
subjects:
  - {kind: ServiceAccount, name: lbreg-nodeevents, namespace: lbreg-system}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-reconcile
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-reconcile
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-reconcile}
subjects:
  - {kind: ServiceAccount, name: lbreg-reconcile, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-reconcile
  namespace: lbreg-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-reconcile}
subjects:
  - {kind: ServiceAccount, name: lbreg-reconcile, namespace: lbreg-system}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg-status
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-status
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-status}
subjects:
  - {kind: ServiceAccount, name: lbreg-status, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-function
rules:
  # To check that a caller is the dispatcher.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-function
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-function}
subjects:
  - {kind: ServiceAccount, name: lbreg-nodeevents, namespace: lbreg-system}
  - {kind: ServiceAccount, name: lbreg-reconcile, namespace: lbreg-system}
  - {kind: ServiceAccount, name: lbreg-status, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-admission
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-admission}
subjects:
  - {kind: ServiceAccount, name: lbreg-bridge, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-admission
  namespace: lbreg-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-admission}
subjects:
  - {kind: ServiceAccount, name: lbreg-bridge, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-function-pods
  namespace: lbreg-system
rules:
  # Knative starts no other pod of a function while it counts one on a dead node.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-function-pods
  namespace: lbreg-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-function-pods}
subjects:
  - {kind: ServiceAccount, name: lbreg-bridge, namespace: lbreg-system}
