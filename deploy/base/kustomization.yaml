# What both layouts share. It runs nothing by itself.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - namespace.yaml
  - roles.yaml
  - admission.yaml
  - node-writes.yaml
  - reader.yaml
patches:
  - path: keep.yaml
    target: {kind: Namespace}
  # Not that of LBHold. It owns the webhooks, which must go with lbreg.
  - path: keep.yaml
    target: {kind: CustomResourceDefinition, name: (lbregistrars|lbledgers|nodecleans)\..*}
