package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// APIKey is an OCI user's signing key.
type APIKey struct {
	// User is the user's OCID.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.matches('^ocid1[.]user([.][a-z0-9-]*){2,3}[.][a-zA-Z0-9_-]+$')",message="must be an OCID that starts with ocid1.user."
	User string `json:"user"`
	// Tenancy is the tenancy's OCID.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.matches('^ocid1[.]tenancy([.][a-z0-9-]*){2,3}[.][a-zA-Z0-9_-]+$')",message="must be an OCID that starts with ocid1.tenancy."
	Tenancy string `json:"tenancy"`
	// Region of the balancer.
	Region Region `json:"region"`
	// Fingerprint is only compared with the key's own, which is the one used, so
	// rotating the key is one update of the Secret.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
	// PrivateKey is the RSA key, in PEM.
	PrivateKey SecretValue `json:"privateKey"`
	// Passphrase of an encrypted key.
	// +optional
	Passphrase *SecretValue `json:"passphrase,omitempty"`
}

// Region is an OCI region's identifier.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9-]+$')",message="must be a region identifier such as eu-frankfurt-1: lower-case letters, digits and -, with no dot"
type Region string

// SecretValue is one value in a Secret.
type SecretValue struct {
	// Namespace of the Secret. The default is lbreg's own.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// SecretKeyRef names the Secret and the key in it.
	SecretKeyRef SecretKeyRef `json:"secretKeyRef"`
}

// SecretKeyRef names a Secret and a key in it.
type SecretKeyRef struct {
	// Name of the Secret.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Key in the Secret's data.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
	// Optional lets a passphrase be absent. A private key is always needed.
	// +optional
	Optional *bool `json:"optional,omitempty"`
}

// OCI chooses how lbreg identifies itself to OCI.
type OCI struct {
	// Auth is APIKey (the default), InstancePrincipal for the identity of the
	// instance that lbreg runs on, or WorkloadIdentity for its ServiceAccount in OKE.
	// +kubebuilder:validation:Enum=APIKey;InstancePrincipal;WorkloadIdentity
	// +optional
	Auth OCIAuth `json:"auth,omitempty"`
	// Region of the balancer. The default is apiKey.region, or the identity's own.
	// +optional
	Region Region `json:"region,omitempty"`
}

// OCIAuth is a kind of OCI identity.
type OCIAuth string

// The OCI identities.
const (
	AuthAPIKey            OCIAuth = "APIKey"
	AuthInstancePrincipal OCIAuth = "InstancePrincipal"
	AuthWorkloadIdentity  OCIAuth = "WorkloadIdentity"
)

// HAProxy names HAProxy instances by their Runtime API.
//
// +kubebuilder:validation:XValidation:rule="has(self.tls) || self.instances.all(i, i.address.startsWith('unix://'))",message="the Runtime API has no authentication of its own: set tls for TCP addresses, or use unix:// sockets"
// +kubebuilder:validation:XValidation:rule="self.instances.all(a, self.instances.exists_one(b, a.address == b.address))",message="two instances have the same address: remove one"
type HAProxy struct {
	// Instances each get the same servers, and each has its own status.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	Instances []HAProxyInstance `json:"instances"`
	// TLS is the mutual TLS that TCP addresses need.
	// +optional
	TLS *HAProxyTLS `json:"tls,omitempty"`
	// CheckInterval of the health checks on servers added from now on. The default is HAProxy's.
	// It does not apply to slots.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$')",message="must be a duration with a unit, such as 500ms or 2s"
	// +optional
	CheckInterval *metav1.Duration `json:"checkInterval,omitempty"`
	// SendProxy is the version of the PROXY protocol for servers added from now on.
	// It does not apply to slots.
	// +kubebuilder:validation:Enum=v1;v2
	// +optional
	SendProxy string `json:"sendProxy,omitempty"`
	// ServerOptions are options for servers added from now on, as on a server line,
	// such as "ssl verify none maxconn 200". HAProxy does not apply default-server
	// to those servers. Slots do not need this: they inherit from the file.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^[-A-Za-z0-9_.,:/@()\[\]+=!* \t\r\n]*$`
	// +optional
	ServerOptions string `json:"serverOptions,omitempty"`
}

// HAProxyInstance is one HAProxy process.
type HAProxyInstance struct {
	// Name is shown in status.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Address of a socket at level admin: unix:///path or host:port.
	// +kubebuilder:validation:MaxLength=270
	// +kubebuilder:validation:XValidation:rule="self.matches('^(unix:///[a-zA-Z0-9_./-]+|([a-zA-Z0-9.-]+|[[][0-9a-fA-F:.]+[]]):[0-9]{1,5})$') && !self.contains('..')",message="must be unix:///path/to/socket or host:port"
	Address string `json:"address"`
}

// HAProxyTLS is a client certificate, and the authority of the server's.
type HAProxyTLS struct {
	// SecretName names a Secret with the keys ca.crt, tls.crt and tls.key.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName"`
	// Namespace of the Secret. The default is lbreg's own.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// ServerName is the name in the server's certificate. The default is the address's host.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ServerName string `json:"serverName,omitempty"`
}
