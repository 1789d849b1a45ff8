# An ingress pool behind an OCI Network Load Balancer, with no API key.
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: keyless}
spec:
  loadBalancerId: ocid1.networkloadbalancer.oc1.eu-frankfurt-1.amaaaaaaexample
  oci: {auth: InstancePrincipal}
  backendSetName: https
  service: {name: gateway, namespace: edge, port: websecure}
  nodeSelector:
    matchLabels: {pool: ingress}
  # The set is this registrar's alone, and is emptied when the registrar is deleted.
  ownership: Exclusive
  deletionPolicy: Deregister
  # Shows the plan in status.planned. Remove it once that looks right.
  dryRun: true
