package v1alpha1

// Reason is a stable word for why something is so. It appears in conditions,
// the ledger, plans and the event log. Expect later releases to add more.
type Reason string

// Why a backend is added or updated.
const (
	ReasonNodeJoined       Reason = "NodeJoined"
	ReasonPodJoined        Reason = "PodJoined"
	ReasonDrift            Reason = "Drift"
	ReasonReloaded         Reason = "Reloaded"
	ReasonWeightChanged    Reason = "WeightChanged"
	ReasonCheckPortChanged Reason = "CheckPortChanged"
	ReasonInstanceChanged  Reason = "InstanceChanged"
	ReasonDrainCancelled   Reason = "DrainCancelled"
)

// Why a backend leaves at once.
const (
	ReasonNodeGone       Reason = "NodeGone"
	ReasonPodGone        Reason = "PodGone"
	ReasonAddressChanged Reason = "AddressChanged"
)

// Why a backend drains, then leaves.
const (
	ReasonNodeDeleting      Reason = "NodeDeleting"
	ReasonExcluded          Reason = "Excluded"
	ReasonTainted           Reason = "Tainted"
	ReasonShuttingDown      Reason = "ShuttingDown"
	ReasonEvicting          Reason = "Evicting"
	ReasonPodLeaving        Reason = "PodLeaving"
	ReasonPodTerminating    Reason = "PodTerminating"
	ReasonPodNotReady       Reason = "PodNotReady"
	ReasonCordoned          Reason = "Cordoned"
	ReasonDrainRequested    Reason = "DrainRequested"
	ReasonNotSelected       Reason = "NotSelected"
	ReasonNoEndpoint        Reason = "NoEndpoint"
	ReasonNodeNotReady      Reason = "NodeNotReady"
	ReasonGateFailed        Reason = "GateFailed"
	ReasonReplaced          Reason = "Replaced"
	ReasonTargetTypeChanged Reason = "TargetTypeChanged"
	ReasonOverCapacity      Reason = "OverCapacity"
	ReasonStranger          Reason = "Stranger"
	ReasonSetRetired        Reason = "SetRetired"
	ReasonRegistrarDeleted  Reason = "RegistrarDeleted"
)

// Why a node or a pod has not joined.
const (
	ReasonNoAddress   Reason = "NoAddress"
	ReasonNoPort      Reason = "NoPort"
	ReasonGatePending Reason = "GatePending"
	ReasonGateUnknown Reason = "GateUnknown"
	ReasonStabilizing Reason = "Stabilizing"
	ReasonFlapping    Reason = "Flapping"
	ReasonRefused     Reason = "Refused"
	ReasonUnhealthy   Reason = "Unhealthy"
	ReasonStandby     Reason = "Standby"
)

// Why a backend that should leave is held.
const (
	ReasonBelowMinBackends    Reason = "BelowMinBackends"
	ReasonShrinkHeld          Reason = "ShrinkHeld"
	ReasonAwaitingReplacement Reason = "AwaitingReplacement"
	ReasonHealthUnknown       Reason = "HealthUnknown"
	ReasonUnreachable         Reason = "Unreachable"
	ReasonHandingOver         Reason = "HandingOver"
	ReasonHeldByHook          Reason = "HeldByHook"
	ReasonAwaitingEviction    Reason = "AwaitingEviction"
)

// That a request is held, and what it waits for besides Draining and AwaitingReplacement.
const (
	ReasonHeld         Reason = "Held"
	ReasonAwaitingTurn Reason = "AwaitingTurn"
	ReasonSettling     Reason = "Settling"
)

// Why a hold ended before its drain had finished.
const (
	ReasonDeadlineExceeded Reason = "DeadlineExceeded"
	ReasonLastPod          Reason = "LastPod"
	ReasonLastBackend      Reason = "LastBackend"
	ReasonNoGate           Reason = "NoGate"
	ReasonLapsed           Reason = "Lapsed"
	ReasonLeftEarly        Reason = "LeftEarly"
)

// What is wrong with a registrar, or worth a warning.
const (
	ReasonInvalidSpec          Reason = "InvalidSpec"
	ReasonConflict             Reason = "Conflict"
	ReasonForeignLedger        Reason = "ForeignLedger"
	ReasonClusterUnknown       Reason = "ClusterUnknown"
	ReasonServiceUnavailable   Reason = "ServiceUnavailable"
	ReasonSetNotFound          Reason = "SetNotFound"
	ReasonCredentialsInvalid   Reason = "CredentialsInvalid"
	ReasonBalancerNotFound     Reason = "BalancerNotFound"
	ReasonBalancerUnavailable  Reason = "BalancerUnavailable"
	ReasonBalancerBusy         Reason = "BalancerBusy"
	ReasonThrottled            Reason = "Throttled"
	ReasonWriteFailed          Reason = "WriteFailed"
	ReasonNoNodes              Reason = "NoNodes"
	ReasonKeptNotReady         Reason = "KeptNotReady"
	ReasonHealthCheckPinned    Reason = "HealthCheckPinned"
	ReasonFingerprintMismatch  Reason = "FingerprintMismatch"
	ReasonFormerBalancerFailed Reason = "FormerBalancerFailed"
	ReasonHookFailed           Reason = "HookFailed"
	ReasonCannotWrite          Reason = "CannotWrite"
	ReasonCannotAdd            Reason = "CannotAdd"
	ReasonNoHealthyBackend     Reason = "NoHealthyBackend"
	ReasonHealthUnavailable    Reason = "HealthUnavailable"
	ReasonDuplicateAddress     Reason = "DuplicateAddress"
	ReasonLedgerNotSaved       Reason = "LedgerNotSaved"
	ReasonAPIServerSlow        Reason = "APIServerSlow"
	ReasonNotRunning           Reason = "NotRunning"
	ReasonAbsenceUnproven      Reason = "AbsenceUnproven"
)

// Warnings from the HAProxy provider.
const (
	ReasonReloadEmptiesBackend  Reason = "ReloadEmptiesBackend"
	ReasonServerSettingsUnknown Reason = "ServerSettingsUnknown"
)

// How things stand when nothing is wrong.
const (
	ReasonSynced          Reason = "Synced"
	ReasonProgressing     Reason = "Progressing"
	ReasonDraining        Reason = "Draining"
	ReasonDrained         Reason = "Drained"
	ReasonClean           Reason = "Clean"
	ReasonServing         Reason = "Serving"
	ReasonSuspended       Reason = "Suspended"
	ReasonDryRun          Reason = "DryRun"
	ReasonNotOurs         Reason = "NotOurs"
	ReasonBackendsChanged Reason = "BackendsChanged"
)
