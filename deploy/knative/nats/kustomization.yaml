apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nats.yaml
configMapGenerator:
  - name: lbreg-nats
    namespace: lbreg-system
    files: [nats.conf, users.conf]
