# The second replica. kustomization.yaml copies the rest from the first.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbreg-2
  namespace: lbreg-system
  labels:
    app.kubernetes.io/name: lbreg
    app.kubernetes.io/component: standalone-2
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: lbreg
      app.kubernetes.io/component: standalone-2
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbreg
        app.kubernetes.io/component: standalone-2
        lbreg.dev/admission: "true"
    spec:
      serviceAccountName: lbreg
      enableServiceLinks: false
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: lbreg, app.kubernetes.io/component: standalone-2}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: lbreg, app.kubernetes.io/component: standalone}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: lbreg-2}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lbreg-2
  namespace: lbreg-system
  labels:
    lbreg.dev/keep: "true"
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
