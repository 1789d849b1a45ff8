# For people on call: enough for lbreg status, phases, wait, why, events, timeline, replay, deadletters list and
# doctor. It changes nothing. Bind both roles; docs/commands.md has the commands.
#
# It must not get the webhook configurations. They hold the token that lets a caller drain a node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbreg-reader
rules:
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [lbregistrars, lbledgers, lbholds, nodecleans]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, pods, services, events]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # The Lease tells where lbreg is, and whether it runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [lbreg]
    verbs: [list]
  # The rest is for lbreg doctor. A review is a question, and is not stored.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - lbregistrars.nodes.peppy-ratio.dev
      - lbledgers.nodes.peppy-ratio.dev
      - lbholds.nodes.peppy-ratio.dev
      - nodecleans.nodes.peppy-ratio.dev
    verbs: [get]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbreg-reader
  namespace: lbreg-system
rules:
  # Where NATS is, and the password of the user that can only read the history.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [lbreg-settings, lbreg-nats-suffixes]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [lbreg-nats-reader]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # No such resource exists. The policy below knows a reader by it.
  - apiGroups: [nodes.peppy-ratio.dev]
    resources: [history]
    verbs: [get]
  # For lbreg doctor. No pod can have this name, so the eviction only tests the webhook.
  - apiGroups: [""]
    resources: [pods/eviction]
    resourceNames: ["lbreg:doctor"]
    verbs: [create]
  - apiGroups: [serving.knative.dev]
    resources: [services]
    resourceNames: [lbreg-nodeevents, lbreg-reconcile, lbreg-status]
    verbs: [get]
---
# RBAC cannot limit a port-forward to pods with generated names. Without this, a reader could reach the admin port of
# any pod that shares lbreg's namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbreg-reader
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/portforward]}
  matchConditions:
    - name: only-a-reader
      expression: >-
        authorizer.group('nodes.peppy-ratio.dev').resource('history').namespace(request.namespace).check('get').allowed() &&
        !authorizer.group('').resource('pods').subresource('exec').namespace(request.namespace).name(request.name).check('create').allowed()
  validations:
    - expression: request.name.matches('^lbreg((-2)?-[a-z0-9]+-[a-z0-9]{5}|-nats-[0-9]+)$')
      reason: Forbidden
      message: the role lbreg-reader may forward ports only to the pods that run lbreg's NATS
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lbreg-reader
spec:
  policyName: lbreg-reader
  validationActions: [Deny]
