# Everything but NATS. To use your own, build on this folder and set LBREG_NATS_URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - accounts.yaml
  - bridge.yaml
  - functions.yaml
configurations:
  - references.yaml
configMapGenerator:
  - name: lbreg-settings
    namespace: lbreg-system
    literals:
      - LBREG_ADMISSION_SERVICE=lbreg-admission
      - LBREG_NATS_URL=nats://lbreg-nats:4222
      - LBREG_NATS_REPLICAS=3
      # Each password is a Secret's value followed by a suffix from the ConfigMap lbreg-nats-suffixes,
      # which reconcile cannot read. This is the suffix where that ConfigMap does not exist.
      - PASSWORD_SUFFIX=
