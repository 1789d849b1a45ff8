# Generated from deploy/base by make generate. DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: lbholds.nodes.peppy-ratio.dev
spec:
  group: nodes.peppy-ratio.dev
  names:
    categories:
    - lbreg
    kind: LBHold
    listKind: LBHoldList
    plural: lbholds
    singular: lbhold
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .spec.pod.name
      name: Pod
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LBHold records that someone is evicting or deleting a pod, or emptying a node.
          Their request waits until no balancer sends traffic there. lbreg creates and
          deletes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the request that waits.
            properties:
              deadline:
                description: Deadline is when the request passes even if the drain
                  has not finished.
                format: date-time
                type: string
              lastAttempt:
                description: LastAttempt is the time of the latest attempt, to within
                  a few seconds.
                format: date-time
                type: string
              node:
                description: Node is the name of the node that is being emptied, or
                  that runs the pod.
                type: string
              nodeUID:
                description: NodeUID tells the node from a later one of the same name.
                type: string
              pod:
                description: Pod is the pod that is leaving. If it is absent, the
                  hold is for every eviction from the node.
                properties:
                  name:
                    description: Name of the pod.
                    type: string
                  namespace:
                    description: Namespace of the pod.
                    type: string
                  ownerKind:
                    description: OwnerKind is the kind of the workload that controls
                      it, if one does.
                    type: string
                  ownerUID:
                    description: OwnerUID is that workload's UID.
                    type: string
                  services:
                    description: Services are the names of the Services that select
                      it.
                    items:
                      type: string
                    type: array
                  uid:
                    description: UID tells the pod from a later one of the same name.
                    type: string
                required:
                - name
                - namespace
                - services
                - uid
                type: object
              request:
                description: Request is Eviction or Deletion.
                enum:
                - Eviction
                - Deletion
                type: string
              requester:
                description: Requester is the user who made the first attempt.
                type: string
              since:
                description: Since is the time of the first attempt.
                format: date-time
                type: string
            required:
            - deadline
            - lastAttempt
            - node
            - nodeUID
            - request
            - requester
            - since
            type: object
          status:
            description: Status is how far the drain has come.
            properties:
              drainingSince:
                description: DrainingSince is when the node began to drain for this
                  pod, under externalTrafficPolicy Local.
                format: date-time
                type: string
              gateClosed:
                description: GateClosed means that the pod's readiness gate keeps
                  it out of its Services.
                type: boolean
              message:
                description: Message says the same in a sentence.
                type: string
              noReplacement:
                description: |-
                  NoReplacement means that no other pod is about to take this one's place. Where the pod
                  is a backend, it then drains in spite of minBackends, as long as another backend serves.
                type: boolean
              reason:
                description: Reason says in one word what the request waits for, or
                  why it was released.
                type: string
              releasedAt:
                description: ReleasedAt is when the request was allowed to pass.
                format: date-time
                type: string
              unreadySince:
                description: UnreadySince is when the pod was first seen to be in
                  none of its Services.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    lbreg.dev/keep: "true"
  name: lbledgers.nodes.peppy-ratio.dev
spec:
  group: nodes.peppy-ratio.dev
  names:
    kind: LBLedger
    listKind: LBLedgerList
    plural: lbledgers
    singular: lbledger
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.registrar
      name: Registrar
      type: string
    - jsonPath: .spec.record.id
      name: Balancer
      type: string
    - jsonPath: .spec.record.failure.reason
      name: Failure
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LBLedger lists the backends that one registrar owns at one balancer. lbreg
          saves it before each write to the balancer, and deletes it once the registrar
          is gone. Do not edit it or keep it in Git. "lbreg release" deletes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the record and its owner.
            properties:
              cluster:
                description: Cluster is the UID of the namespace kube-system where
                  the ledger was written.
                type: string
              record:
                description: Record has the backends, the write in flight and the
                  last error.
                properties:
                  confirmedGeneration:
                    description: ConfirmedGeneration is the last one that a read showed
                      to be in effect.
                    format: int64
                    type: integer
                  failure:
                    description: Failure is the last error, until a sync succeeds.
                    properties:
                      at:
                        description: At is when the last one happened.
                        format: date-time
                        type: string
                      attempts:
                        description: Attempts counts the failures in a row.
                        format: int32
                        type: integer
                      message:
                        description: Message is the cause and the fix.
                        type: string
                      notBefore:
                        description: NotBefore is when to try again. An edit of the
                          spec or a request to sync overrides it.
                        format: date-time
                        type: string
                      reason:
                        description: Reason is the cause, in one word.
                        type: string
                      set:
                        description: Set is the one whose write failed, if a write
                          did.
                        type: string
                      syncRequest:
                        description: SyncRequest is the value that the sync annotation
                          had.
                        type: string
                    required:
                    - at
                    - attempts
                    - message
                    - notBefore
                    - reason
                    type: object
                  generation:
                    description: Generation of the spec that was last acted on.
                    format: int64
                    type: integer
                  hooks:
                    description: Hooks has the answers of spec.hooks.
                    items:
                      description: HookRecord is what a hook has said.
                      properties:
                        answers:
                          description: Answers has the last one to each question that
                            still matters.
                          items:
                            description: HookAnswer is a hook's answer about one backend,
                              or about the write to one set.
                            properties:
                              about:
                                description: About is the set, followed for a backend
                                  by its address and node.
                                type: string
                              asked:
                                description: Asked is a hash of the question.
                                type: string
                              refusal:
                                description: Refusal is why a Removal or Write hook
                                  said no. It is empty if it said yes.
                                type: string
                              until:
                                description: Until is when the refusal expires, if
                                  the hook said.
                                format: date-time
                                type: string
                              weight:
                                description: Weight is a Weight hook's answer.
                                format: int32
                                type: integer
                            required:
                            - about
                            - asked
                            type: object
                          type: array
                        failure:
                          description: Failure is set while the hook is needed and
                            gives no usable answer.
                          properties:
                            at:
                              description: At is when the last one happened.
                              format: date-time
                              type: string
                            attempts:
                              description: Attempts counts the failures in a row.
                              format: int32
                              type: integer
                            message:
                              description: Message is the cause and the fix.
                              type: string
                            notBefore:
                              description: NotBefore is when to try again. An edit
                                of the spec or a request to sync overrides it.
                              format: date-time
                              type: string
                            reason:
                              description: Reason is the cause, in one word.
                              type: string
                            set:
                              description: Set is the one whose write failed, if a
                                write did.
                              type: string
                            syncRequest:
                              description: SyncRequest is the value that the sync
                                annotation had.
                              type: string
                          required:
                          - at
                          - attempts
                          - message
                          - notBefore
                          - reason
                          type: object
                        name:
                          description: Name of the plugin.
                          type: string
                        type:
                          description: Type of the hook.
                          enum:
                          - Weight
                          - Removal
                          - Write
                          type: string
                      required:
                      - name
                      - type
                      type: object
                    type: array
                  id:
                    description: ID is the OCID, the HAProxy address, or plugin:NAME/BALANCER.
                    type: string
                  lastWrite:
                    description: LastWrite is the last one that succeeded.
                    properties:
                      at:
                        description: At is when it was seen to be done.
                        format: date-time
                        type: string
                      requestID:
                        description: RequestID is the balancer's id of the request.
                        type: string
                      set:
                        description: Set that it changed.
                        type: string
                      summary:
                        description: Summary of its changes.
                        type: string
                      took:
                        description: Took is how long the balancer worked on it.
                        type: string
                    required:
                    - at
                    - set
                    - summary
                    type: object
                  notices:
                    description: Notices are what the last plan found wrong.
                    items:
                      description: Notice is something that a person should know.
                      properties:
                        message:
                          description: Message is the cause and the fix.
                          type: string
                        reason:
                          description: Reason is the cause, in one word.
                          type: string
                        severity:
                          description: Severity is Warning, Error (Ready turns False)
                            or Stalled (a person is needed too).
                          type: string
                      required:
                      - message
                      - reason
                      - severity
                      type: object
                    type: array
                  sets:
                    description: Sets holds our backends.
                    items:
                      description: SetRecord is our part of one backend set.
                      properties:
                        backends:
                          description: Backends that are ours, or about to be.
                          items:
                            description: BackendRecord is one backend of ours.
                            properties:
                              address:
                                description: Address is the backend's IP address and
                                  port.
                                type: string
                              cause:
                                description: Cause is the id of the event that made
                                  it leave.
                                type: string
                              doubtUntil:
                                description: DoubtUntil is how long a write with an
                                  unknown outcome may still take effect on it.
                                format: date-time
                                type: string
                              drainStart:
                                description: DrainStart is when a read first showed
                                  the drain flag on the leaving backend.
                                format: date-time
                                type: string
                              drained:
                                description: Drained means that the drain is over,
                                  and the backend stays at an operator's request,
                                  or until a pod has left.
                                type: boolean
                              health:
                                description: 'Health is the result of the balancer''s
                                  check: Healthy, Unhealthy, Unknown, or empty if
                                  it has no check.'
                                type: string
                              held:
                                description: Held is the safeguard that keeps it in
                                  the set.
                                type: string
                              leaving:
                                description: Leaving is why the backend is no longer
                                  wanted.
                                type: string
                              name:
                                description: Name is the balancer's name for it, kept
                                  only if the balancer shows no address.
                                type: string
                              node:
                                description: Node is empty for an unmanaged backend
                                  that is leaving an Exclusive set.
                                type: string
                              nodeUID:
                                description: NodeUID tells the node from a later one
                                  of the same name.
                                type: string
                              outlivedNode:
                                description: OutlivedNode means that minBackends kept
                                  it after its Node was deleted, so it drains before
                                  it is removed.
                                type: boolean
                              ownsDrain:
                                description: OwnsDrain means that lbreg set the drain
                                  flag, and so may clear it.
                                type: boolean
                              ownsOffline:
                                description: OwnsOffline means that lbreg took the
                                  backend offline, and so may bring it back.
                                type: boolean
                              pending:
                                description: Pending is what the write in flight does
                                  to the backend.
                                type: string
                              pod:
                                description: Pod is namespace/name, if the backend
                                  is a pod's. Node is then where the pod runs.
                                type: string
                              podUID:
                                description: PodUID tells the pod from a later one
                                  of the same name or address.
                                type: string
                              refusal:
                                description: Refusal is set if the balancer refused
                                  a write that changed only this backend.
                                properties:
                                  action:
                                    description: Action is what it refused. If empty,
                                      that was an addition or an update.
                                    type: string
                                  at:
                                    description: At is when it last refused.
                                    format: date-time
                                    type: string
                                  message:
                                    description: Message is the balancer's own.
                                    type: string
                                required:
                                - at
                                - message
                                type: object
                              registered:
                                description: Registered means that the last read showed
                                  the backend.
                                type: boolean
                              since:
                                description: Since is when the backend was last seen
                                  to join, start to leave, or come back.
                                format: date-time
                                type: string
                              standby:
                                description: Standby means that someone set the backend
                                  draining, offline, as a backup or to weight 0.
                                type: boolean
                              suspect:
                                description: Suspect means that it was changed among
                                  others in a write that was refused.
                                type: boolean
                              undrained:
                                description: Undrained is when lbreg last cleared
                                  its drain flag, if the balancer says when it reloads.
                                format: date-time
                                type: string
                            required:
                            - address
                            type: object
                          type: array
                        baseline:
                          description: Baseline is what an edit of the spec is measured
                            against.
                          properties:
                            generation:
                              description: Generation of the spec.
                              format: int64
                              type: integer
                            size:
                              description: Size is how many backends were wanted.
                              format: int32
                              type: integer
                          required:
                          - generation
                          - size
                          type: object
                        fallback:
                          description: Fallback is the former target type, while it
                            stays in use because the new one has failed its health
                            check.
                          type: string
                        flaps:
                          description: Flaps has backends that began to drain recently,
                            so that one which keeps returning can be delayed.
                          items:
                            description: Flap counts how often a backend has begun
                              to drain in quick succession.
                            properties:
                              address:
                                description: Address is the backend's IP address and
                                  port.
                                type: string
                              at:
                                description: At is when the last one began.
                                format: date-time
                                type: string
                              count:
                                description: Count is the number of drains.
                                format: int32
                                type: integer
                              nodeUID:
                                description: NodeUID is the UID of its node.
                                type: string
                              podUID:
                                description: PodUID is the UID of its pod, if it is
                                  a pod's.
                                type: string
                            required:
                            - address
                            - at
                            - count
                            - nodeUID
                            type: object
                          type: array
                        full:
                          description: Full means that the last plan had no room for
                            all of them, within the limits of the balancer and the
                            ledger.
                          type: boolean
                        name:
                          description: Name of the set.
                          type: string
                        notOurs:
                          description: NotOurs counts the backends that no registrar
                            owns.
                          format: int32
                          type: integer
                        notOursSample:
                          description: NotOursSample names the first few of them.
                          items:
                            type: string
                          type: array
                        pinnedPort:
                          description: PinnedPort is the health check's port, if our
                            backends had it and have left it.
                          format: int32
                          type: integer
                        planned:
                          description: Planned is what would change without dryRun.
                          items:
                            type: string
                          type: array
                        podFamily:
                          description: PodFamily is the only IP family that the set
                            takes, if it has one and pods are its backends.
                          type: string
                        podServices:
                          description: |-
                            PodServices has each Service whose pods have served in the set, as namespace/name.
                            After a change to targetType Node, it stays until the nodes serve.
                          items:
                            type: string
                          type: array
                        protocol:
                          description: Protocol is the one that the set carries, if
                            the balancer says.
                          type: string
                        removed:
                          description: Removed has backends that lbreg removed, and
                            that a reload may bring back.
                          items:
                            description: RemovedBackend is a backend that lbreg removed.
                            properties:
                              address:
                                description: Address is the backend's IP address and
                                  port.
                                type: string
                              at:
                                description: At is when it was removed.
                                format: date-time
                                type: string
                              name:
                                description: Name is the balancer's name for it.
                                type: string
                              node:
                                description: Node is the name of its node.
                                type: string
                              nodeUID:
                                description: NodeUID is the UID of its node.
                                type: string
                              pod:
                                description: Pod is namespace/name, if the backend
                                  is a pod's. Node is then where the pod runs.
                                type: string
                              podUID:
                                description: PodUID tells the pod from a later one
                                  of the same name or address.
                                type: string
                              started:
                                description: Started is when the balancer had last
                                  started or reloaded at that time.
                                format: date-time
                                type: string
                            required:
                            - address
                            - at
                            - name
                            - node
                            - nodeUID
                            type: object
                          type: array
                        survivesReload:
                          description: SurvivesReload means that the set is known
                            to keep backends through a reload, with no help from lbreg.
                          type: boolean
                        wanted:
                          description: Wanted is how many backends the last plan called
                            for.
                          format: int32
                          type: integer
                      required:
                      - name
                      type: object
                    type: array
                  started:
                    description: Started is when the balancer last started or reloaded,
                      if it says.
                    format: date-time
                    type: string
                  write:
                    description: Write is the write in flight.
                    properties:
                      cause:
                        description: Cause is the id of the oldest event that it answers.
                        type: string
                      requestID:
                        description: RequestID is the balancer's id of the request.
                        type: string
                      sendBy:
                        description: SendBy is when its worker gives up on sending
                          it.
                        format: date-time
                        type: string
                      set:
                        description: Set that it changes.
                        type: string
                      started:
                        description: Started is when it was decided.
                        format: date-time
                        type: string
                      summary:
                        description: Summary of its changes.
                        type: string
                      token:
                        description: Token is its retry token, and the id of its decision
                          in the event log.
                        type: string
                      workID:
                        description: WorkID is the balancer's work request, once it
                          has accepted the write.
                        type: string
                    required:
                    - sendBy
                    - set
                    - started
                    - summary
                    - token
                    type: object
                required:
                - id
                type: object
              registrar:
                description: Registrar is the name of the LBRegistrar that owns the
                  backends.
                type: string
              registrarUID:
                description: RegistrarUID is its UID. A later registrar of the same
                  name starts with an empty ledger.
                type: string
            required:
            - cluster
            - record
            - registrar
            - registrarUID
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    lbreg.dev/keep: "true"
  name: lbregistrars.nodes.peppy-ratio.dev
spec:
  group: nodes.peppy-ratio.dev
  names:
    categories:
    - lbreg
    kind: LBRegistrar
    listKind: LBRegistrarList
    plural: lbregistrars
    shortNames:
    - lbr
    singular: lbregistrar
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.backends.registered
      name: Backends
      type: integer
    - jsonPath: .status.backends.healthy
      name: Healthy
      type: integer
    - jsonPath: .status.backends.draining
      name: Draining
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Synced")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Synced")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LBRegistrar keeps backend sets of a load balancer that already exists in step
          with the cluster's nodes or pods. Preview one with "lbreg plan -f FILE".
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec names the balancer, the ports and the nodes.
            properties:
              addressType:
                description: AddressType says which of a node's addresses to register.
                  The default is InternalIP.
                enum:
                - InternalIP
                - ExternalIP
                type: string
              apiKey:
                description: APIKey signs OCI requests as a user.
                properties:
                  fingerprint:
                    description: |-
                      Fingerprint is only compared with the key's own, which is the one used, so
                      rotating the key is one update of the Secret.
                    maxLength: 255
                    type: string
                  passphrase:
                    description: Passphrase of an encrypted key.
                    properties:
                      namespace:
                        description: Namespace of the Secret. The default is lbreg's
                          own.
                        maxLength: 63
                        type: string
                      secretKeyRef:
                        description: SecretKeyRef names the Secret and the key in
                          it.
                        properties:
                          key:
                            description: Key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name of the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          optional:
                            description: Optional lets a passphrase be absent. A private
                              key is always needed.
                            type: boolean
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - secretKeyRef
                    type: object
                  privateKey:
                    description: PrivateKey is the RSA key, in PEM.
                    properties:
                      namespace:
                        description: Namespace of the Secret. The default is lbreg's
                          own.
                        maxLength: 63
                        type: string
                      secretKeyRef:
                        description: SecretKeyRef names the Secret and the key in
                          it.
                        properties:
                          key:
                            description: Key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name of the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          optional:
                            description: Optional lets a passphrase be absent. A private
                              key is always needed.
                            type: boolean
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - secretKeyRef
                    type: object
                  region:
                    description: Region of the balancer.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a region identifier such as eu-frankfurt-1:
                        lower-case letters, digits and -, with no dot'
                      rule: self.matches('^[a-z0-9-]+$')
                  tenancy:
                    description: Tenancy is the tenancy's OCID.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be an OCID that starts with ocid1.tenancy.
                      rule: self.matches('^ocid1[.]tenancy([.][a-z0-9-]*){2,3}[.][a-zA-Z0-9_-]+$')
                  user:
                    description: User is the user's OCID.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be an OCID that starts with ocid1.user.
                      rule: self.matches('^ocid1[.]user([.][a-z0-9-]*){2,3}[.][a-zA-Z0-9_-]+$')
                required:
                - privateKey
                - region
                - tenancy
                - user
                type: object
              backendSetName:
                description: |-
                  BackendSetName is the set to fill (for HAProxy, the backend), and the
                  default for every entry of services.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: 'must be the set''s name as the balancer shows it: letters,
                    digits, - and _, with single dots or colons between them'
                  rule: self.matches('^([a-zA-Z0-9_-]+([.:][a-zA-Z0-9_-]+)*)?$')
              deletionPolicy:
                description: |-
                  DeletionPolicy says what happens to our backends when the registrar is
                  deleted or names another set. Retain (the default) leaves them; Deregister
                  drains and removes them.
                enum:
                - Retain
                - Deregister
                type: string
              drain:
                description: Drain says when a node is drained, and for how long.
                properties:
                  onCordon:
                    description: OnCordon drains a cordoned node.
                    type: boolean
                  onNotReady:
                    description: OnNotReady drains a node that is NotReady, or has
                      a gate that is pending again.
                    type: boolean
                  taints:
                    description: |-
                      Taints are keys of taints that drain a node, on top of those of
                      cluster-autoscaler and Karpenter.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                    x-kubernetes-validations:
                    - message: give each taint's key alone, with no =value or :effect
                      rule: self.all(t, !t.contains('=') && !t.contains(':'))
                  timeout:
                    description: |-
                      Timeout is how long open connections get, from when the balancer shows the
                      drain flag. It ends sooner if the balancer reports none. The default is 60s.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 60s or 5m
                      rule: type(self) == string && self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$')
                type: object
              dryRun:
                description: |-
                  DryRun reports the plan in status.planned and never writes to the balancer,
                  not even on deletion.
                type: boolean
              haproxy:
                description: HAProxy registers the nodes with HAProxy in place of
                  OCI.
                properties:
                  checkInterval:
                    description: |-
                      CheckInterval of the health checks on servers added from now on. The default is HAProxy's.
                      It does not apply to slots.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 500ms or 2s
                      rule: type(self) == string && self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$')
                  instances:
                    description: Instances each get the same servers, and each has
                      its own status.
                    items:
                      description: HAProxyInstance is one HAProxy process.
                      properties:
                        address:
                          description: 'Address of a socket at level admin: unix:///path
                            or host:port.'
                          maxLength: 270
                          type: string
                          x-kubernetes-validations:
                          - message: must be unix:///path/to/socket or host:port
                            rule: self.matches('^(unix:///[a-zA-Z0-9_./-]+|([a-zA-Z0-9.-]+|[[][0-9a-fA-F:.]+[]]):[0-9]{1,5})$')
                              && !self.contains('..')
                        name:
                          description: Name is shown in status.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - address
                      - name
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  sendProxy:
                    description: |-
                      SendProxy is the version of the PROXY protocol for servers added from now on.
                      It does not apply to slots.
                    enum:
                    - v1
                    - v2
                    type: string
                  serverOptions:
                    description: |-
                      ServerOptions are options for servers added from now on, as on a server line,
                      such as "ssl verify none maxconn 200". HAProxy does not apply default-server
                      to those servers. Slots do not need this: they inherit from the file.
                    maxLength: 1024
                    pattern: ^[-A-Za-z0-9_.,:/@()\[\]+=!* \t\r\n]*$
                    type: string
                  tls:
                    description: TLS is the mutual TLS that TCP addresses need.
                    properties:
                      namespace:
                        description: Namespace of the Secret. The default is lbreg's
                          own.
                        maxLength: 63
                        type: string
                      secretName:
                        description: SecretName names a Secret with the keys ca.crt,
                          tls.crt and tls.key.
                        maxLength: 253
                        minLength: 1
                        type: string
                      serverName:
                        description: ServerName is the name in the server's certificate.
                          The default is the address's host.
                        maxLength: 253
                        type: string
                    required:
                    - secretName
                    type: object
                required:
                - instances
                type: object
                x-kubernetes-validations:
                - message: 'the Runtime API has no authentication of its own: set
                    tls for TCP addresses, or use unix:// sockets'
                  rule: has(self.tls) || self.instances.all(i, i.address.startsWith('unix://'))
                - message: 'two instances have the same address: remove one'
                  rule: self.instances.all(a, self.instances.exists_one(b, a.address
                    == b.address))
              hooks:
                description: |-
                  Hooks are plugins that set weights, hold removals or refuse writes. Those of
                  one type are asked in order. None is asked before a deleted Node is removed.
                items:
                  description: Hook is a plugin that can alter or block a registrar's
                    changes.
                  properties:
                    config:
                      description: Config is passed to the plugin with every call.
                        It is logged, so put no secret in it.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    failurePolicy:
                      description: |-
                        FailurePolicy is Fail (the default) to hold what the hook could not be asked
                        about, or Ignore to go by its last answer, and without it if there is none.
                      enum:
                      - Fail
                      - Ignore
                      type: string
                    name:
                      description: Name of the plugin.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be the plugin''s name as lbreg plugins shows
                          it: lower-case letters, digits and -'
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    nodeLabels:
                      description: NodeLabels are the keys of the labels that a Weight
                        or Removal hook is shown.
                      items:
                        maxLength: 317
                        type: string
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: set
                    timeoutSeconds:
                      description: TimeoutSeconds is how long the hook has to answer.
                        The default is 1.
                      format: int32
                      maximum: 4
                      minimum: 1
                      type: integer
                    type:
                      description: |-
                        Type is Weight to set each backend's weight, Removal to hold drained
                        backends in, or Write to allow or refuse whole writes.
                      enum:
                      - Weight
                      - Removal
                      - Write
                      type: string
                  required:
                  - name
                  - type
                  type: object
                maxItems: 4
                type: array
                x-kubernetes-list-map-keys:
                - name
                - type
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: 'the hooks'' timeouts add up to more than 4 seconds: shorten
                    one'
                  rule: 'size(self) == 0 || self.map(h, has(h.timeoutSeconds) ? h.timeoutSeconds
                    : 1).sum() <= 4'
              ignoreExcludeLabel:
                description: |-
                  IgnoreExcludeLabel keeps nodes that carry the label
                  node.kubernetes.io/exclude-from-external-load-balancers, as control planes do.
                type: boolean
              ipFamily:
                description: IPFamily of the addresses. The default is the set's own,
                  or IPv4 where it takes both.
                enum:
                - IPv4
                - IPv6
                type: string
              loadBalancerId:
                description: LoadBalancerID is the OCID of an OCI Load Balancer or
                  Network Load Balancer.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be an OCID that starts with ocid1.loadbalancer. or
                    ocid1.networkloadbalancer.; copy it from the balancer's details
                    page
                  rule: self.matches('^ocid1[.](network)?loadbalancer([.][a-z0-9-]*){2,3}[.][a-zA-Z0-9_-]+$')
              maxBackends:
                description: |-
                  MaxBackends is the most backends in each set. Past it, a stable subset spread
                  over zones is registered. The default is the balancer's limit.
                format: int32
                minimum: 1
                type: integer
              minBackends:
                description: |-
                  MinBackends is how many healthy backends must stay in each set. Below that, nothing drains,
                  and the backend of a deleted Node stays while it passes its health check. The default is 1.
                  Setting it also confirms an edit that shrinks a set by more than half.
                format: int32
                minimum: 0
                type: integer
              nodePort:
                description: NodePort is another name for port.
                format: int32
                maximum: 65535
                minimum: 0
                type: integer
              nodeSelector:
                description: NodeSelector chooses the nodes, and with them their pods.
                  The default is all of them.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: each expression needs the operator In or NotIn with values,
                    or Exists or DoesNotExist with none
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in [''In'', ''NotIn''] ? has(e.values) && size(e.values)
                    > 0 : e.operator in [''Exists'', ''DoesNotExist''] && (!has(e.values)
                    || size(e.values) == 0))'
              oci:
                description: OCI chooses an identity that needs no key.
                properties:
                  auth:
                    description: |-
                      Auth is APIKey (the default), InstancePrincipal for the identity of the
                      instance that lbreg runs on, or WorkloadIdentity for its ServiceAccount in OKE.
                    enum:
                    - APIKey
                    - InstancePrincipal
                    - WorkloadIdentity
                    type: string
                  region:
                    description: Region of the balancer. The default is apiKey.region,
                      or the identity's own.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a region identifier such as eu-frankfurt-1:
                        lower-case letters, digits and -, with no dot'
                      rule: self.matches('^[a-z0-9-]+$')
                type: object
              ownership:
                description: |-
                  Ownership is Shared (the default) to touch only our own backends, adopting
                  those that equal a wanted one, or Exclusive to remove all others too.
                enum:
                - Shared
                - Exclusive
                type: string
              plugin:
                description: Plugin registers the nodes with a balancer that a plugin
                  provides.
                properties:
                  balancer:
                    description: |-
                      Balancer tells apart the balancers of a plugin that has several.
                      Registrars that give the same one take turns.
                    maxLength: 200
                    type: string
                  config:
                    description: Config is passed to the plugin with every call. It
                      is logged, so put no secret in it.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  name:
                    description: Name of the plugin.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: 'the provider cannot change: create a second registrar,
                        then delete this one'
                      rule: self == oldSelf
                    - message: 'must be the plugin''s name as lbreg plugins shows
                        it: lower-case letters, digits and -'
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                required:
                - name
                type: object
              port:
                description: Port is a fixed port on every node. It overrides nodePort.
                format: int32
                maximum: 65535
                minimum: 0
                type: integer
              readinessGates:
                description: |-
                  ReadinessGates must all be ready, as must the Node, before it joins. They
                  are checked in order.
                items:
                  description: |-
                    ReadinessGate judges one value of the Node, or of pods on it. A value that is
                    missing, or in none of the lists, is pending.
                  properties:
                    failed:
                      description: Failed values keep the node from joining, and drain
                        it if it has joined.
                      items:
                        type: string
                      maxItems: 16
                      type: array
                    jsonPath:
                      description: |-
                        JSONPath picks the value, as in kubectl: {.status.conditions[?(@.type=="Ready")].status}.
                        It sees labels, annotations, and each condition's type, status and reason.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be in braces and start with .metadata.labels,
                          .metadata.annotations or .status.conditions, such as {.metadata.labels.warm}
                        rule: self.matches('^[{][.](metadata[.](labels|annotations)|status[.]conditions)[^{}]*[}]$')
                    name:
                      description: Name is shown wherever the gate blocks a node.
                      maxLength: 63
                      minLength: 1
                      type: string
                    pending:
                      description: Pending values keep the node from joining, but
                        leave it in if it has joined.
                      items:
                        type: string
                      maxItems: 16
                      type: array
                    pod:
                      description: Pod reads the value from pods on the node, not
                        from the Node. One ready pod is enough.
                      properties:
                        namespace:
                          description: Namespace of the pods.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        selector:
                          description: Selector of the pods.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - namespace
                      - selector
                      type: object
                    ready:
                      description: Ready values let the node join.
                      items:
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                    stabilizeFor:
                      description: StabilizeFor is how long a value must last before
                        it moves the node in or out.
                      maxLength: 32
                      pattern: ^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a duration with a unit, such as 60s or 5m
                        rule: type(self) != string || self.matches(r'^\d\S*$')
                      - message: must be a duration with a unit, such as 60s or 5m
                        rule: type(self) == string && self.matches('[smh]$')
                  required:
                  - jsonPath
                  - name
                  - ready
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              service:
                description: |-
                  Service is one Service whose node port or pods become backends. Its own
                  weight and backendSetName are ignored. It overrides port and nodePort.
                properties:
                  backendSetName:
                    description: BackendSetName is the set for these backends. The
                      default is spec.backendSetName.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the set''s name as the balancer shows it:
                        letters, digits, - and _, with single dots or colons between
                        them'
                      rule: self.matches('^([a-zA-Z0-9_-]+([.:][a-zA-Z0-9_-]+)*)?$')
                  filterByEndpoints:
                    description: |-
                      FilterByEndpoints registers only the nodes that run a ready endpoint of
                      this port. The default is true if the Service has externalTrafficPolicy: Local.
                    type: boolean
                  name:
                    description: Name of the Service.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace of the Service.
                    maxLength: 63
                    minLength: 1
                    type: string
                  port:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Port is the number or name of one of the Service's
                      ports.
                    x-kubernetes-int-or-string: true
                  targetType:
                    description: |-
                      TargetType is Node (the default) to register the nodes at the node port, or Pod to
                      register the Service's pods at the target port. The balancer must reach pod addresses.
                    enum:
                    - Node
                    - Pod
                    type: string
                  useHealthCheckNodePort:
                    description: |-
                      UseHealthCheckNodePort has HAProxy check the Service's healthCheckNodePort, if it
                      has one. That needs an HTTP check which accepts any 200. With false, each
                      backend's own port is checked. If it is not set, no check port is changed.
                    type: boolean
                  weight:
                    description: Weight of these backends. The default is spec.weight.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                required:
                - name
                - namespace
                - port
                type: object
                x-kubernetes-validations:
                - message: 'a pod has no healthCheckNodePort: remove useHealthCheckNodePort,
                    or set targetType to Node'
                  rule: '!has(self.targetType) || self.targetType != ''Pod'' || !(has(self.useHealthCheckNodePort)
                    && self.useHealthCheckNodePort)'
              services:
                description: Services whose node ports or pods become backends. It
                  overrides service, port and nodePort.
                items:
                  description: ServicePort is one port of a Service.
                  properties:
                    backendSetName:
                      description: BackendSetName is the set for these backends. The
                        default is spec.backendSetName.
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be the set''s name as the balancer shows it:
                          letters, digits, - and _, with single dots or colons between
                          them'
                        rule: self.matches('^([a-zA-Z0-9_-]+([.:][a-zA-Z0-9_-]+)*)?$')
                    filterByEndpoints:
                      description: |-
                        FilterByEndpoints registers only the nodes that run a ready endpoint of
                        this port. The default is true if the Service has externalTrafficPolicy: Local.
                      type: boolean
                    name:
                      description: Name of the Service.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the Service.
                      maxLength: 63
                      minLength: 1
                      type: string
                    port:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Port is the number or name of one of the Service's
                        ports.
                      x-kubernetes-int-or-string: true
                    targetType:
                      description: |-
                        TargetType is Node (the default) to register the nodes at the node port, or Pod to
                        register the Service's pods at the target port. The balancer must reach pod addresses.
                      enum:
                      - Node
                      - Pod
                      type: string
                    useHealthCheckNodePort:
                      description: |-
                        UseHealthCheckNodePort has HAProxy check the Service's healthCheckNodePort, if it
                        has one. That needs an HTTP check which accepts any 200. With false, each
                        backend's own port is checked. If it is not set, no check port is changed.
                      type: boolean
                    weight:
                      description: Weight of these backends. The default is spec.weight.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                  required:
                  - name
                  - namespace
                  - port
                  type: object
                  x-kubernetes-validations:
                  - message: 'a pod has no healthCheckNodePort: remove useHealthCheckNodePort,
                      or set targetType to Node'
                    rule: '!has(self.targetType) || self.targetType != ''Pod'' ||
                      !(has(self.useHealthCheckNodePort) && self.useHealthCheckNodePort)'
                maxItems: 50
                type: array
              skipPhases:
                description: |-
                  SkipPhases counts phases as passed. With Ready, a node joins whatever its
                  condition and gates say. With Healthy, a backend is good once it is present.
                items:
                  description: Phase is a stage on a node's way into or out of a balancer.
                  maxLength: 32
                  type: string
                maxItems: 2
                type: array
                x-kubernetes-list-type: set
                x-kubernetes-validations:
                - message: only Ready and Healthy can be skipped
                  rule: self.all(p, p in ['Ready', 'Healthy'])
              stalledAfter:
                description: |-
                  StalledAfter is how long a joining node may stay in one phase before its
                  NodeClean shows it as stalled. The default is 10m. It is also how long a new
                  pod's readiness gate waits for the balancer. There the default is 5m.
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a duration with a unit, such as 60s or 5m
                  rule: type(self) == string && self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$')
              suspend:
                description: Suspend stops all reads of and writes to the balancer.
                type: boolean
              weight:
                description: |-
                  Weight of each backend, and the default for every entry of services. If it is
                  not set, no weight is changed, and a new backend gets the weight of its peers.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
            type: object
            x-kubernetes-validations:
            - message: 'name exactly one provider: set loadBalancerId for OCI, or
                haproxy, or plugin'
              rule: '[has(self.loadBalancerId), has(self.haproxy), has(self.plugin)].exists_one(named,
                named)'
            - message: 'the provider cannot change: create a second registrar, then
                delete this one'
              rule: has(self.loadBalancerId) == has(oldSelf.loadBalancerId) && has(self.plugin)
                == has(oldSelf.plugin)
            - message: 'choose one identity: set apiKey, or set oci.auth to InstancePrincipal
                or WorkloadIdentity'
              rule: '!has(self.loadBalancerId) || has(self.apiKey) != (has(self.oci)
                && has(self.oci.auth) && self.oci.auth != ''APIKey'')'
            - message: 'apiKey and oci are for OCI only: remove them, or set loadBalancerId'
              rule: has(self.loadBalancerId) || !(has(self.apiKey) || has(self.oci))
            - message: 'the backends need a port: set services, service or port'
              rule: (has(self.services) && size(self.services) > 0) || has(self.service)
                || (has(self.port) && self.port > 0) || (has(self.nodePort) && self.nodePort
                > 0)
            - message: 'the backends need a set: set backendSetName, here or on every
                entry of services'
              rule: (has(self.backendSetName) && size(self.backendSetName) > 0) ||
                (has(self.services) && size(self.services) > 0 && self.services.all(s,
                has(s.backendSetName) && size(s.backendSetName) > 0))
            - message: 'minBackends is above maxBackends: lower the one or raise the
                other'
              rule: '!has(self.minBackends) || !has(self.maxBackends) || self.minBackends
                <= self.maxBackends'
          status:
            default:
              observedGeneration: -1
            description: Status is what was last confirmed at the balancer.
            properties:
              backends:
                description: Backends counts the backends of all sets.
                properties:
                  draining:
                    description: Draining is how many of those are draining.
                    format: int32
                    type: integer
                  healthy:
                    description: Healthy is how many of those take traffic and pass
                      the balancer's check.
                    format: int32
                    type: integer
                  held:
                    description: Held is how many of those should leave, and wait
                      for a safeguard.
                    format: int32
                    type: integer
                  notOurs:
                    description: NotOurs is how many backends in the same sets no
                      registrar owns.
                    format: int32
                    type: integer
                  pods:
                    description: Pods is how many of those are pods.
                    format: int32
                    type: integer
                  registered:
                    description: Registered is how many of ours the balancer holds,
                      draining ones included.
                    format: int32
                    type: integer
                  unknown:
                    description: |-
                      Unknown is how many of those have no known health, as while the registrar
                      is suspended or the balancer does not answer.
                    format: int32
                    type: integer
                  wanted:
                    description: Wanted is how many the spec and the cluster call
                      for.
                    format: int32
                    type: integer
                required:
                - draining
                - healthy
                - held
                - notOurs
                - registered
                - wanted
                type: object
              balancers:
                description: Balancers has the state of each balancer, or HAProxy
                  instance.
                items:
                  description: BalancerStatus is the state of one balancer.
                  properties:
                    lastChange:
                      description: LastChange is when a write to it was last confirmed.
                      format: date-time
                      type: string
                    message:
                      description: Message is the cause, and the fix if one is needed.
                      type: string
                    name:
                      description: Name is the balancer's OCID, or the HAProxy instance's
                        name.
                      type: string
                    reason:
                      description: Reason is the cause, in one word.
                      type: string
                    synced:
                      description: Synced says whether its sets equal the plan.
                      type: boolean
                  required:
                  - name
                  - reason
                  - synced
                  type: object
                type: array
              conditions:
                description: Conditions are Ready, Synced, and while they apply Reconciling,
                  Stalled and Degraded.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              ledger:
                description: Ledger is where earlier releases kept the ledger. lbreg
                  moves it to LBLedger objects.
                properties:
                  balancers:
                    description: |-
                      Balancers has a record for each balancer that the spec names, and for
                      former ones that still hold our backends.
                    items:
                      description: BalancerRecord is a registrar's ledger for one
                        balancer.
                      properties:
                        confirmedGeneration:
                          description: ConfirmedGeneration is the last one that a
                            read showed to be in effect.
                          format: int64
                          type: integer
                        failure:
                          description: Failure is the last error, until a sync succeeds.
                          properties:
                            at:
                              description: At is when the last one happened.
                              format: date-time
                              type: string
                            attempts:
                              description: Attempts counts the failures in a row.
                              format: int32
                              type: integer
                            message:
                              description: Message is the cause and the fix.
                              type: string
                            notBefore:
                              description: NotBefore is when to try again. An edit
                                of the spec or a request to sync overrides it.
                              format: date-time
                              type: string
                            reason:
                              description: Reason is the cause, in one word.
                              type: string
                            set:
                              description: Set is the one whose write failed, if a
                                write did.
                              type: string
                            syncRequest:
                              description: SyncRequest is the value that the sync
                                annotation had.
                              type: string
                          required:
                          - at
                          - attempts
                          - message
                          - notBefore
                          - reason
                          type: object
                        generation:
                          description: Generation of the spec that was last acted
                            on.
                          format: int64
                          type: integer
                        hooks:
                          description: Hooks has the answers of spec.hooks.
                          items:
                            description: HookRecord is what a hook has said.
                            properties:
                              answers:
                                description: Answers has the last one to each question
                                  that still matters.
                                items:
                                  description: HookAnswer is a hook's answer about
                                    one backend, or about the write to one set.
                                  properties:
                                    about:
                                      description: About is the set, followed for
                                        a backend by its address and node.
                                      type: string
                                    asked:
                                      description: Asked is a hash of the question.
                                      type: string
                                    refusal:
                                      description: Refusal is why a Removal or Write
                                        hook said no. It is empty if it said yes.
                                      type: string
                                    until:
                                      description: Until is when the refusal expires,
                                        if the hook said.
                                      format: date-time
                                      type: string
                                    weight:
                                      description: Weight is a Weight hook's answer.
                                      format: int32
                                      type: integer
                                  required:
                                  - about
                                  - asked
                                  type: object
                                type: array
                              failure:
                                description: Failure is set while the hook is needed
                                  and gives no usable answer.
                                properties:
                                  at:
                                    description: At is when the last one happened.
                                    format: date-time
                                    type: string
                                  attempts:
                                    description: Attempts counts the failures in a
                                      row.
                                    format: int32
                                    type: integer
                                  message:
                                    description: Message is the cause and the fix.
                                    type: string
                                  notBefore:
                                    description: NotBefore is when to try again. An
                                      edit of the spec or a request to sync overrides
                                      it.
                                    format: date-time
                                    type: string
                                  reason:
                                    description: Reason is the cause, in one word.
                                    type: string
                                  set:
                                    description: Set is the one whose write failed,
                                      if a write did.
                                    type: string
                                  syncRequest:
                                    description: SyncRequest is the value that the
                                      sync annotation had.
                                    type: string
                                required:
                                - at
                                - attempts
                                - message
                                - notBefore
                                - reason
                                type: object
                              name:
                                description: Name of the plugin.
                                type: string
                              type:
                                description: Type of the hook.
                                enum:
                                - Weight
                                - Removal
                                - Write
                                type: string
                            required:
                            - name
                            - type
                            type: object
                          type: array
                        id:
                          description: ID is the OCID, the HAProxy address, or plugin:NAME/BALANCER.
                          type: string
                        lastWrite:
                          description: LastWrite is the last one that succeeded.
                          properties:
                            at:
                              description: At is when it was seen to be done.
                              format: date-time
                              type: string
                            requestID:
                              description: RequestID is the balancer's id of the request.
                              type: string
                            set:
                              description: Set that it changed.
                              type: string
                            summary:
                              description: Summary of its changes.
                              type: string
                            took:
                              description: Took is how long the balancer worked on
                                it.
                              type: string
                          required:
                          - at
                          - set
                          - summary
                          type: object
                        notices:
                          description: Notices are what the last plan found wrong.
                          items:
                            description: Notice is something that a person should
                              know.
                            properties:
                              message:
                                description: Message is the cause and the fix.
                                type: string
                              reason:
                                description: Reason is the cause, in one word.
                                type: string
                              severity:
                                description: Severity is Warning, Error (Ready turns
                                  False) or Stalled (a person is needed too).
                                type: string
                            required:
                            - message
                            - reason
                            - severity
                            type: object
                          type: array
                        sets:
                          description: Sets holds our backends.
                          items:
                            description: SetRecord is our part of one backend set.
                            properties:
                              backends:
                                description: Backends that are ours, or about to be.
                                items:
                                  description: BackendRecord is one backend of ours.
                                  properties:
                                    address:
                                      description: Address is the backend's IP address
                                        and port.
                                      type: string
                                    cause:
                                      description: Cause is the id of the event that
                                        made it leave.
                                      type: string
                                    doubtUntil:
                                      description: DoubtUntil is how long a write
                                        with an unknown outcome may still take effect
                                        on it.
                                      format: date-time
                                      type: string
                                    drainStart:
                                      description: DrainStart is when a read first
                                        showed the drain flag on the leaving backend.
                                      format: date-time
                                      type: string
                                    drained:
                                      description: Drained means that the drain is
                                        over, and the backend stays at an operator's
                                        request, or until a pod has left.
                                      type: boolean
                                    health:
                                      description: 'Health is the result of the balancer''s
                                        check: Healthy, Unhealthy, Unknown, or empty
                                        if it has no check.'
                                      type: string
                                    held:
                                      description: Held is the safeguard that keeps
                                        it in the set.
                                      type: string
                                    leaving:
                                      description: Leaving is why the backend is no
                                        longer wanted.
                                      type: string
                                    name:
                                      description: Name is the balancer's name for
                                        it, kept only if the balancer shows no address.
                                      type: string
                                    node:
                                      description: Node is empty for an unmanaged
                                        backend that is leaving an Exclusive set.
                                      type: string
                                    nodeUID:
                                      description: NodeUID tells the node from a later
                                        one of the same name.
                                      type: string
                                    outlivedNode:
                                      description: OutlivedNode means that minBackends
                                        kept it after its Node was deleted, so it
                                        drains before it is removed.
                                      type: boolean
                                    ownsDrain:
                                      description: OwnsDrain means that lbreg set
                                        the drain flag, and so may clear it.
                                      type: boolean
                                    ownsOffline:
                                      description: OwnsOffline means that lbreg took
                                        the backend offline, and so may bring it back.
                                      type: boolean
                                    pending:
                                      description: Pending is what the write in flight
                                        does to the backend.
                                      type: string
                                    pod:
                                      description: Pod is namespace/name, if the backend
                                        is a pod's. Node is then where the pod runs.
                                      type: string
                                    podUID:
                                      description: PodUID tells the pod from a later
                                        one of the same name or address.
                                      type: string
                                    refusal:
                                      description: Refusal is set if the balancer
                                        refused a write that changed only this backend.
                                      properties:
                                        action:
                                          description: Action is what it refused.
                                            If empty, that was an addition or an update.
                                          type: string
                                        at:
                                          description: At is when it last refused.
                                          format: date-time
                                          type: string
                                        message:
                                          description: Message is the balancer's own.
                                          type: string
                                      required:
                                      - at
                                      - message
                                      type: object
                                    registered:
                                      description: Registered means that the last
                                        read showed the backend.
                                      type: boolean
                                    since:
                                      description: Since is when the backend was last
                                        seen to join, start to leave, or come back.
                                      format: date-time
                                      type: string
                                    standby:
                                      description: Standby means that someone set
                                        the backend draining, offline, as a backup
                                        or to weight 0.
                                      type: boolean
                                    suspect:
                                      description: Suspect means that it was changed
                                        among others in a write that was refused.
                                      type: boolean
                                    undrained:
                                      description: Undrained is when lbreg last cleared
                                        its drain flag, if the balancer says when
                                        it reloads.
                                      format: date-time
                                      type: string
                                  required:
                                  - address
                                  type: object
                                type: array
                              baseline:
                                description: Baseline is what an edit of the spec
                                  is measured against.
                                properties:
                                  generation:
                                    description: Generation of the spec.
                                    format: int64
                                    type: integer
                                  size:
                                    description: Size is how many backends were wanted.
                                    format: int32
                                    type: integer
                                required:
                                - generation
                                - size
                                type: object
                              fallback:
                                description: Fallback is the former target type, while
                                  it stays in use because the new one has failed its
                                  health check.
                                type: string
                              flaps:
                                description: Flaps has backends that began to drain
                                  recently, so that one which keeps returning can
                                  be delayed.
                                items:
                                  description: Flap counts how often a backend has
                                    begun to drain in quick succession.
                                  properties:
                                    address:
                                      description: Address is the backend's IP address
                                        and port.
                                      type: string
                                    at:
                                      description: At is when the last one began.
                                      format: date-time
                                      type: string
                                    count:
                                      description: Count is the number of drains.
                                      format: int32
                                      type: integer
                                    nodeUID:
                                      description: NodeUID is the UID of its node.
                                      type: string
                                    podUID:
                                      description: PodUID is the UID of its pod, if
                                        it is a pod's.
                                      type: string
                                  required:
                                  - address
                                  - at
                                  - count
                                  - nodeUID
                                  type: object
                                type: array
                              full:
                                description: Full means that the last plan had no
                                  room for all of them, within the limits of the balancer
                                  and the ledger.
                                type: boolean
                              name:
                                description: Name of the set.
                                type: string
                              notOurs:
                                description: NotOurs counts the backends that no registrar
                                  owns.
                                format: int32
                                type: integer
                              notOursSample:
                                description: NotOursSample names the first few of
                                  them.
                                items:
                                  type: string
                                type: array
                              pinnedPort:
                                description: PinnedPort is the health check's port,
                                  if our backends had it and have left it.
                                format: int32
                                type: integer
                              planned:
                                description: Planned is what would change without
                                  dryRun.
                                items:
                                  type: string
                                type: array
                              podFamily:
                                description: PodFamily is the only IP family that
                                  the set takes, if it has one and pods are its backends.
                                type: string
                              podServices:
                                description: |-
                                  PodServices has each Service whose pods have served in the set, as namespace/name.
                                  After a change to targetType Node, it stays until the nodes serve.
                                items:
                                  type: string
                                type: array
                              protocol:
                                description: Protocol is the one that the set carries,
                                  if the balancer says.
                                type: string
                              removed:
                                description: Removed has backends that lbreg removed,
                                  and that a reload may bring back.
                                items:
                                  description: RemovedBackend is a backend that lbreg
                                    removed.
                                  properties:
                                    address:
                                      description: Address is the backend's IP address
                                        and port.
                                      type: string
                                    at:
                                      description: At is when it was removed.
                                      format: date-time
                                      type: string
                                    name:
                                      description: Name is the balancer's name for
                                        it.
                                      type: string
                                    node:
                                      description: Node is the name of its node.
                                      type: string
                                    nodeUID:
                                      description: NodeUID is the UID of its node.
                                      type: string
                                    pod:
                                      description: Pod is namespace/name, if the backend
                                        is a pod's. Node is then where the pod runs.
                                      type: string
                                    podUID:
                                      description: PodUID tells the pod from a later
                                        one of the same name or address.
                                      type: string
                                    started:
                                      description: Started is when the balancer had
                                        last started or reloaded at that time.
                                      format: date-time
                                      type: string
                                  required:
                                  - address
                                  - at
                                  - name
                                  - node
                                  - nodeUID
                                  type: object
                                type: array
                              survivesReload:
                                description: SurvivesReload means that the set is
                                  known to keep backends through a reload, with no
                                  help from lbreg.
                                type: boolean
                              wanted:
                                description: Wanted is how many backends the last
                                  plan called for.
                                format: int32
                                type: integer
                            required:
                            - name
                            type: object
                          type: array
                        started:
                          description: Started is when the balancer last started or
                            reloaded, if it says.
                          format: date-time
                          type: string
                        write:
                          description: Write is the write in flight.
                          properties:
                            cause:
                              description: Cause is the id of the oldest event that
                                it answers.
                              type: string
                            requestID:
                              description: RequestID is the balancer's id of the request.
                              type: string
                            sendBy:
                              description: SendBy is when its worker gives up on sending
                                it.
                              format: date-time
                              type: string
                            set:
                              description: Set that it changes.
                              type: string
                            started:
                              description: Started is when it was decided.
                              format: date-time
                              type: string
                            summary:
                              description: Summary of its changes.
                              type: string
                            token:
                              description: Token is its retry token, and the id of
                                its decision in the event log.
                              type: string
                            workID:
                              description: WorkID is the balancer's work request,
                                once it has accepted the write.
                              type: string
                          required:
                          - sendBy
                          - set
                          - started
                          - summary
                          - token
                          type: object
                      required:
                      - id
                      type: object
                    type: array
                  cluster:
                    description: Cluster is the UID of the namespace kube-system where
                      the ledger was written.
                    type: string
                required:
                - cluster
                type: object
              ledgerErrors:
                description: LedgerErrors has the balancers whose LBLedger cannot
                  be saved. Nothing is written to them meanwhile.
                items:
                  description: LedgerError says why the ledger of one balancer cannot
                    be saved.
                  properties:
                    balancer:
                      description: Balancer is its ID.
                      type: string
                    message:
                      description: Message is the cause and the fix.
                      type: string
                  required:
                  - balancer
                  - message
                  type: object
                type: array
              notOurs:
                description: NotOurs lists backends that no registrar owns, up to
                  20 a set.
                items:
                  type: string
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
              phase:
                description: |-
                  Phase is PENDING while something is wrong, REGISTERING while a new
                  generation is being applied, and READY once it is confirmed.
                type: string
              planned:
                description: Planned lists what would change without dryRun, up to
                  100 lines a set.
                items:
                  type: string
                type: array
              podServices:
                description: |-
                  PodServices has each Service whose pods are backends, as namespace/name.
                  After a change to targetType Node, it stays until the nodes serve.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    lbreg.dev/keep: "true"
  name: nodecleans.nodes.peppy-ratio.dev
spec:
  group: nodes.peppy-ratio.dev
  names:
    categories:
    - lbreg
    kind: NodeClean
    listKind: NodeCleanList
    plural: nodecleans
    shortNames:
    - ncl
    singular: nodeclean
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.addresses[0].address
      name: Address
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeClean is lbreg's record of the Node of the same name: how far it has come
          in each registrar, and an operator's request to drain it. lbreg creates it,
          and keeps it after the Node is deleted until no balancer holds the node.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec identifies the node, and holds an operator's requests.
            properties:
              addresses:
                description: Addresses of the Node, as last seen.
                items:
                  description: NodeAddress is one of a node's IP addresses.
                  properties:
                    address:
                      description: Address in its canonical spelling.
                      type: string
                    type:
                      description: Type is InternalIP or ExternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              drain:
                description: |-
                  Drain asks for the node to leave every balancer. "lbreg drain" sets it and
                  "lbreg resume" clears it.
                properties:
                  force:
                    description: Force ignores minBackends and skips the drain, so
                      it can cut connections.
                    type: boolean
                  keepRegistered:
                    description: KeepRegistered leaves the backends in their sets
                      with the drain flag on.
                    type: boolean
                  requestedBy:
                    description: RequestedBy is who asked. "lbreg drain" sets it to
                      the caller's name at the API server.
                    maxLength: 256
                    type: string
                type: object
              nodeUID:
                description: NodeUID binds the record to one Node. A later Node of
                  the same name gets a new record.
                type: string
                x-kubernetes-validations:
                - message: 'nodeUID cannot change: delete the NodeClean, and lbreg
                    makes a new one'
                  rule: self == oldSelf
              retry:
                description: Retry asks for a fresh attempt whenever it changes. "lbreg
                  retry" sets it.
                properties:
                  phase:
                    description: Phase to try again. The default is every phase.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be Selected, Ready, Registered or Healthy
                      rule: self in ['Selected', 'Ready', 'Registered', 'Healthy']
                  requestedAt:
                    description: RequestedAt makes each request differ from the last.
                    format: date-time
                    type: string
                required:
                - requestedAt
                type: object
            required:
            - nodeUID
            type: object
          status:
            description: Status is the node's progress. It is empty if no registrar
              has ever wanted the node.
            properties:
              conditions:
                description: |-
                  Conditions are Ready (healthy in every registrar that wants it), Clean (in
                  no ledger), Drained (taking no new traffic), and while it applies Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase is that of the registrar where the node is furthest
                  from where it is going.
                maxLength: 32
                type: string
              registrars:
                description: Registrars that select or hold the node.
                items:
                  description: NodeProgress is a node's progress into or out of one
                    registrar's sets.
                  properties:
                    name:
                      description: Name of the registrar.
                      type: string
                    phase:
                      description: Phase is the last one reached.
                      maxLength: 32
                      type: string
                    steps:
                      description: Steps are the four phases of joining, in order.
                      items:
                        description: Step is the state of one phase.
                        properties:
                          message:
                            description: Message is the cause, with the value that
                              was seen.
                            type: string
                          phase:
                            description: Phase is Selected, Ready, Registered or Healthy.
                            maxLength: 32
                            type: string
                          reason:
                            description: Reason is the cause, in one word.
                            type: string
                          since:
                            description: Since is when the state began.
                            format: date-time
                            type: string
                          state:
                            description: State is Done, Skipped, Waiting, Stalled,
                              Failed, Unknown, Leaving or NotStarted.
                            type: string
                        required:
                        - phase
                        - state
                        type: object
                      type: array
                  required:
                  - name
                  - phase
                  - steps
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
