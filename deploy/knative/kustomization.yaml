# The functions as Knative Services, with a NATS cluster. Run "lbreg credentials" first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - lbreg
  - nats
