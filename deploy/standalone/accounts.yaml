apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbreg
  namespace: lbreg-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-bridge
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-bridge}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-bridge
  namespace: lbreg-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-bridge}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-nodeevents
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-nodeevents}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-reconcile
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-reconcile}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-reconcile
  namespace: lbreg-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-reconcile}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-status
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-status}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbreg-admission
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbreg-admission}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-admission
  namespace: lbreg-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-admission}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-peers
  namespace: lbreg-system
rules:
  # It creates these by server-side apply, which RBAC can limit to a name.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [lbreg-peers, lbreg-nats-reader]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-peers
  namespace: lbreg-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-peers}
subjects:
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
