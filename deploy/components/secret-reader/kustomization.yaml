# Lets reconcile read the Secrets of one more namespace:
#
#   kubectl apply -n NAMESPACE -k deploy/components/secret-reader
#
# or list it under components in a kustomization that sets that namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - role.yaml
