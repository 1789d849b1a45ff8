# RBAC cannot limit a patch to one field. This lets lbreg change one annotation of a Node, and nothing else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbreg-node-writes
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    # In any namespace, since an overlay may move lbreg.
    - name: lbreg
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:lbreg(-bridge)?$')
  variables:
    - name: key
      expression: "'delay-deletion.cluster-autoscaler.kubernetes.io/lbreg'"
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        object.?spec == oldObject.?spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.before.all(k, k == variables.key || k in variables.after) &&
        variables.after.all(k, k == variables.key || k in variables.before && variables.before[k] == variables.after[k])
      message: lbreg may change only the annotation delay-deletion.cluster-autoscaler.kubernetes.io/lbreg of a Node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lbreg-node-writes
spec:
  policyName: lbreg-node-writes
  validationActions: [Deny]
