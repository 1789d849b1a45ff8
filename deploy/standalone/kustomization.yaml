# Two replicas that each run everything, with a NATS server and a volume of their own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - accounts.yaml
  - deployment.yaml
  - deployment-2.yaml
  - budget.yaml
configMapGenerator:
  - name: lbreg-settings
    namespace: lbreg-system
    literals:
      - LBREG_ADMISSION_SERVICE=lbreg-admission
      - LBREG_DATA_DIR=/var/lib/lbreg
      - LBREG_PEERS=app.kubernetes.io/name=lbreg
      # For an export by kubectl exec. No other folder can be written.
      - TMPDIR=/var/lib/lbreg
replacements:
  - source: {kind: Deployment, name: lbreg, fieldPath: spec.strategy}
    targets:
      - select: {kind: Deployment, name: lbreg-2}
        fieldPaths: [spec.strategy]
        options: {create: true}
  - source: {kind: Deployment, name: lbreg, fieldPath: spec.template.metadata.annotations}
    targets:
      - select: {kind: Deployment, name: lbreg-2}
        fieldPaths: [spec.template.metadata.annotations]
        options: {create: true}
  - source: {kind: Deployment, name: lbreg, fieldPath: spec.template.spec.securityContext}
    targets:
      - select: {kind: Deployment, name: lbreg-2}
        fieldPaths: [spec.template.spec.securityContext]
        options: {create: true}
  - source: {kind: Deployment, name: lbreg, fieldPath: spec.template.spec.containers}
    targets:
      - select: {kind: Deployment, name: lbreg-2}
        fieldPaths: [spec.template.spec.containers]
        options: {create: true}
