# The functions as Knative Services, with a NATS cluster. Run "lbreg credentials" first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - lbreg
  - nats
configMapGenerator:
  - name: lbreg-settings
    namespace: lbreg-system
    behavior: merge
    literals:
      - LBREG_NATS_CA_FILE=/etc/lbreg/nats/ca.crt
