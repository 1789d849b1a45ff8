# Leaves out lbreg's Namespace, for an overlay that installs lbreg in a namespace of yours.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Namespace, name: lbreg-system}
    patch: |
      {$patch: delete, apiVersion: v1, kind: Namespace, metadata: {name: lbreg-system}}
