# What both layouts share. It runs nothing by itself.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - namespace.yaml
  - roles.yaml
  - admission.yaml
  - node-writes.yaml
