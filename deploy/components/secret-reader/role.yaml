apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-secret-reader
rules:
  # Add resourceNames to narrow this to the Secrets that registrars name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbreg-secret-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbreg-secret-reader}
subjects:
  # That of deploy/standalone, and that of deploy/knative.
  - {kind: ServiceAccount, name: lbreg, namespace: lbreg-system}
  - {kind: ServiceAccount, name: lbreg-reconcile, namespace: lbreg-system}
