package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LBLedger lists the backends that one registrar owns at one balancer. lbreg
// saves it before each write to the balancer, and deletes it once the registrar
// is gone. Do not edit it or keep it in Git. "lbreg release" deletes it.
// ---
// It has no owner reference and is not in the category lbreg. With either, deleting
// a registrar could delete the ledger that deletionPolicy: Deregister still needs.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name=Registrar,type=string,JSONPath=`.spec.registrar`
// +kubebuilder:printcolumn:name=Balancer,type=string,JSONPath=`.spec.record.id`
// +kubebuilder:printcolumn:name=Failure,type=string,JSONPath=`.spec.record.failure.reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type LBLedger struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the record and its owner.
	Spec LBLedgerSpec `json:"spec"`
}

// LBLedgerList is a list of LBLedgers.
//
// +kubebuilder:object:root=true
type LBLedgerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LBLedger `json:"items"`
}

// LBLedgerSpec is a record and its owner.
type LBLedgerSpec struct {
	// Registrar is the name of the LBRegistrar that owns the backends.
	Registrar string `json:"registrar"`
	// RegistrarUID is its UID. A later registrar of the same name starts with an empty ledger.
	RegistrarUID types.UID `json:"registrarUID"`
	// Cluster is the UID of the namespace kube-system where the ledger was written.
	Cluster types.UID `json:"cluster"`
	// Record has the backends, the write in flight and the last error.
	Record BalancerRecord `json:"record"`
}
