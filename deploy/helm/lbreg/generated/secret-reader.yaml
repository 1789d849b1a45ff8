# Generated from deploy/components/secret-reader by make generate. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-secret-reader
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-secret-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lbreg-secret-reader
subjects:
- kind: ServiceAccount
  name: lbreg
  namespace: lbreg-system
- kind: ServiceAccount
  name: lbreg-reconcile
  namespace: lbreg-system
