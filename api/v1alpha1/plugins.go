package v1alpha1

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// PluginName is the name that a plugin answers to, as lbreg plugins lists it.
//
// +kubebuilder:validation:MaxLength=40
// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be the plugin's name as lbreg plugins shows it: lower-case letters, digits and -"
type PluginName string

// Plugin is a provider that runs as a process of its own.
type Plugin struct {
	// Name of the plugin.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the provider cannot change: create a second registrar, then delete this one"
	Name PluginName `json:"name"`
	// Balancer tells apart the balancers of a plugin that has several.
	// Registrars that give the same one take turns.
	// +kubebuilder:validation:MaxLength=200
	// +optional
	Balancer string `json:"balancer,omitempty"`
	// Config is passed to the plugin with every call. It is logged, so put no secret in it.
	// +optional
	Config *runtime.RawExtension `json:"config,omitempty"`
}

// BalancerID is, for example, plugin:nginx or plugin:f5/edge.
func (p *Plugin) BalancerID() string {
	if p.Balancer == "" {
		return "plugin:" + string(p.Name)
	}
	return "plugin:" + string(p.Name) + "/" + p.Balancer
}

// At returns the plugin as it was named when it had the given balancer id.
func (p Plugin) At(id string) Plugin {
	_, p.Balancer, _ = strings.Cut(id, "/")
	return p
}

// MaxHookTime bounds the timeouts of one registrar's hooks, added up.
const MaxHookTime = 4 * time.Second

// Hook is a plugin that can alter or block a registrar's changes.
type Hook struct {
	// Name of the plugin.
	Name PluginName `json:"name"`
	// Type is Weight to set each backend's weight, Removal to hold drained
	// backends in, or Write to allow or refuse whole writes.
	Type HookType `json:"type"`
	// Config is passed to the plugin with every call. It is logged, so put no secret in it.
	// +optional
	Config *runtime.RawExtension `json:"config,omitempty"`
	// NodeLabels are the keys of the labels that a Weight or Removal hook is shown.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=317
	// +listType=set
	// +optional
	NodeLabels []string `json:"nodeLabels,omitempty"`
	// TimeoutSeconds is how long the hook has to answer. The default is 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4
	// +optional
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
	// FailurePolicy is Fail (the default) to hold what the hook could not be asked
	// about, or Ignore to go by its last answer, and without it if there is none.
	// +kubebuilder:validation:Enum=Fail;Ignore
	// +optional
	FailurePolicy FailurePolicy `json:"failurePolicy,omitempty"`
}

// Timeout returns timeoutSeconds or its default.
func (h *Hook) Timeout() time.Duration {
	return time.Duration(cmp.Or(h.TimeoutSeconds, 1)) * time.Second
}

// HookType is what a hook is asked.
//
// +kubebuilder:validation:Enum=Weight;Removal;Write
type HookType string

// The types of hook, in the order that they are asked.
const (
	WeightHook  HookType = "Weight"
	RemovalHook HookType = "Removal"
	WriteHook   HookType = "Write"
)

// FailurePolicy says what happens when a hook gives no usable answer.
type FailurePolicy string

// The failure policies.
const (
	Fail   FailurePolicy = "Fail"
	Ignore FailurePolicy = "Ignore"
)

// HookRecord is what a hook has said.
type HookRecord struct {
	// Name of the plugin.
	Name string `json:"name"`
	// Type of the hook.
	Type HookType `json:"type"`
	// Answers has the last one to each question that still matters.
	// +optional
	Answers []HookAnswer `json:"answers,omitempty"`
	// Failure is set while the hook is needed and gives no usable answer.
	// +optional
	Failure *Failure `json:"failure,omitempty"`
}

// HookAnswer is a hook's answer about one backend, or about the write to one set.
type HookAnswer struct {
	// About is the set, followed for a backend by its address and node.
	About string `json:"about"`
	// Asked is a hash of the question.
	Asked string `json:"asked"`
	// Weight is a Weight hook's answer.
	// +optional
	Weight int32 `json:"weight,omitempty"`
	// Refusal is why a Removal or Write hook said no. It is empty if it said yes.
	// +optional
	Refusal string `json:"refusal,omitempty"`
	// Until is when the refusal expires, if the hook said.
	// +optional
	Until *metav1.MicroTime `json:"until,omitempty"`
}
