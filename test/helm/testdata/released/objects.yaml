# The objects of the released deploy/standalone that hold the user's data, less the CRDs.
apiVersion: v1
kind: Namespace
metadata:
  name: lbreg-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lbreg
  namespace: lbreg-system
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
