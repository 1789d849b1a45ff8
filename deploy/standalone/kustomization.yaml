# Everything in one pod, with its own NATS server.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - accounts.yaml
  - deployment.yaml
configMapGenerator:
  - name: lbreg-settings
    namespace: lbreg-system
    literals:
      - LBREG_ADMISSION_SERVICE=lbreg-admission
      - LBREG_DATA_DIR=/var/lib/lbreg
