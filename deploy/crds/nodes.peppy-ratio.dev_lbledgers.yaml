---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
