# Marks an object that holds the user's data. The uninstall in docs/install.md skips it, and so do Flux and Argo CD.
apiVersion: v1
kind: Any
metadata:
  name: any
  labels:
    lbreg.dev/keep: "true"
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
