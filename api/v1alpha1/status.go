package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LBRegistrarStatus is what was last confirmed at the balancer.
type LBRegistrarStatus struct {
	// Phase is PENDING while something is wrong, REGISTERING while a new
	// generation is being applied, and READY once it is confirmed.
	// +optional
	Phase RegistrarPhase `json:"phase,omitempty"`
	// ObservedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Synced, and while they apply Reconciling, Stalled and Degraded.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Backends counts the backends of all sets.
	// +optional
	Backends *BackendCounts `json:"backends,omitempty"`
	// PodServices has each Service whose pods are backends, as namespace/name.
	// After a change to targetType Node, it stays until the nodes serve.
	// +optional
	PodServices []string `json:"podServices,omitempty"`
	// Balancers has the state of each balancer, or HAProxy instance.
	// +optional
	Balancers []BalancerStatus `json:"balancers,omitempty"`
	// NotOurs lists backends that no registrar owns, up to 20 a set.
	// +optional
	NotOurs []string `json:"notOurs,omitempty"`
	// Planned lists what would change without dryRun, up to 100 lines a set.
	// +optional
	Planned []string `json:"planned,omitempty"`
	// LedgerErrors has the balancers whose LBLedger cannot be saved. Nothing is written to them meanwhile.
	// +optional
	LedgerErrors []LedgerError `json:"ledgerErrors,omitempty"`
	// Ledger is where earlier releases kept the ledger. lbreg moves it to LBLedger objects.
	// +optional
	LegacyLedger *Ledger `json:"ledger,omitempty"`
}

// LedgerError says why the ledger of one balancer cannot be saved.
type LedgerError struct {
	// Balancer is its ID.
	Balancer string `json:"balancer"`
	// Message is the cause and the fix.
	Message string `json:"message"`
}

// LedgerError returns why the balancer's ledger cannot be saved, or "".
func (s *LBRegistrarStatus) LedgerError(balancer string) string {
	for _, e := range s.LedgerErrors {
		if e.Balancer == balancer {
			return e.Message
		}
	}
	return ""
}

// BackendCounts counts backends by state.
type BackendCounts struct {
	// Wanted is how many the spec and the cluster call for.
	Wanted int32 `json:"wanted"`
	// Registered is how many of ours the balancer holds, draining ones included.
	Registered int32 `json:"registered"`
	// Healthy is how many of those take traffic and pass the balancer's check.
	Healthy int32 `json:"healthy"`
	// Unknown is how many of those have no known health, as while the registrar
	// is suspended or the balancer does not answer.
	// +optional
	Unknown int32 `json:"unknown,omitempty"`
	// Draining is how many of those are draining.
	Draining int32 `json:"draining"`
	// Held is how many of those should leave, and wait for a safeguard.
	Held int32 `json:"held"`
	// Pods is how many of those are pods.
	// +optional
	Pods int32 `json:"pods,omitempty"`

	// NotOurs is how many backends in the same sets no registrar owns.
	NotOurs int32 `json:"notOurs"`
}

// BalancerStatus is the state of one balancer.
type BalancerStatus struct {
	// Name is the balancer's OCID, or the HAProxy instance's name.
	Name string `json:"name"`
	// Synced says whether its sets equal the plan.
	Synced bool `json:"synced"`
	// Reason is the cause, in one word.
	Reason Reason `json:"reason"`
	// Message is the cause, and the fix if one is needed.
	// +optional
	Message string `json:"message,omitempty"`
	// LastChange is when a write to it was last confirmed.
	// +optional
	LastChange *metav1.MicroTime `json:"lastChange,omitempty"`
}

// RegistrarPhase sums up an LBRegistrar's conditions.
type RegistrarPhase string

// The phases of an LBRegistrar.
const (
	RegistrarPending     RegistrarPhase = "PENDING"
	RegistrarRegistering RegistrarPhase = "REGISTERING"
	RegistrarReady       RegistrarPhase = "READY"
)

// Condition types, with the meanings that kstatus and Flux give them.
const (
	// ReadyCondition is True once this generation is confirmed, and through routine churn.
	ReadyCondition = "Ready"
	// ReconcilingCondition is present while a new generation is being applied.
	ReconcilingCondition = "Reconciling"
	// StalledCondition is present while a person is needed.
	StalledCondition = "Stalled"
	// SyncedCondition says whether the sets equal the plan right now.
	SyncedCondition = "Synced"
	// DegradedCondition is present while there are warnings.
	DegradedCondition = "Degraded"
)
