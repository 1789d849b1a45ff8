// Package oci is the provider for Oracle Cloud's Load Balancer and Network
// Load Balancer.
package oci

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/lbreg/lbreg/provider"
)

// Auth is a way of proving to OCI who is calling.
type Auth string

// The identities.
const (
	// APIKey is a user's key. It is the default.
	APIKey Auth = "APIKey"
	// InstancePrincipal is the compute instance that the process runs on.
	InstancePrincipal Auth = "InstancePrincipal"
	// WorkloadIdentity is the pod's service account, on an enhanced OKE cluster.
	WorkloadIdentity Auth = "WorkloadIdentity"
)

// Config names a balancer and the identity to reach it with.
type Config struct {
	// BalancerID is an OCID, whose type part tells the kind of balancer.
	BalancerID string
	// Region is required with APIKey. Otherwise it defaults to the identity's own.
	Region string
	// Endpoint, a scheme and host, replaces the region's.
	Endpoint string

	// ExternalIP means that the backends' addresses are the nodes' external ones.
	ExternalIP bool

	Auth Auth

	// The rest is for APIKey.

	Tenancy string
	User    string
	// PrivateKey is an RSA key in PEM: PKCS#1 or PKCS#8, encrypted or not.
	PrivateKey []byte
	Passphrase []byte
}

// The SDK puts these in hosts, paths and headers unescaped. A region with a dot
// would become the domain, and ".." in a name would reach another resource.
var (
	regionPattern  = regexp.MustCompile(`^[a-zA-Z0-9-]+$`)
	setNamePattern = regexp.MustCompile(`^[\w-]+$`)
	ocidPattern    = regexp.MustCompile(`^ocid1\.([a-z0-9]+)\.[\w-]+\.[\w-]*(?:\.[\w-]+)+$`)
)

// Balancer is a balancer of either kind.
type Balancer interface {
	provider.Balancer
	// Prefetch begins the read of the set that the write with the token will need. It changes nothing, and does not wait.
	Prefetch(ctx context.Context, set, token string)
}

// New returns the balancer that cfg names. It makes no call to the balancer,
// but a principal may have to fetch its token. All balancers share their
// connections, the principals' tokens and each tenancy's rate limit.
func New(ctx context.Context, cfg Config) (Balancer, error) {
	var newService func(connection, string) service
	switch ocidType(cfg.BalancerID) {
	case "loadbalancer":
		newService = newLB
	case "networkloadbalancer":
		newService = newNLB
	default:
		return nil, errorf(provider.Misconfigured,
			"%q is not a balancer's OCID; it starts with ocid1.loadbalancer. or ocid1.networkloadbalancer.",
			cfg.BalancerID)
	}
	if cfg.Region != "" && !regionPattern.MatchString(cfg.Region) {
		return nil, errorf(provider.Misconfigured, "%q is not a region; use a name such as eu-frankfurt-1", cfg.Region)
	}
	endpoint := strings.TrimSuffix(cfg.Endpoint, "/")
	if endpoint != "" && !isOrigin(endpoint) {
		// The value is not shown, since it may hold a password.
		return nil, errorf(provider.Misconfigured,
			"the OCI endpoint must be a scheme and host alone, such as https://oci.example.com")
	}

	identity, region, err := identify(ctx, cfg)
	if err != nil {
		return nil, err
	}
	limiter := sharedLimiter(limiterKey{cmp.Or(cfg.Auth, APIKey), cfg.Tenancy, region, endpoint})
	conn := connection{identity: identity, region: region, endpoint: endpoint, limiter: limiter}
	return &balancer{
		service:         newService(conn, cfg.BalancerID),
		limiter:         limiter,
		externalIPOnNLB: cfg.ExternalIP && ocidType(cfg.BalancerID) == "networkloadbalancer",
		histories:       map[string]*healthHistory{},
	}, nil
}

// ocidType returns the type part of an OCID, or "" if id is not one.
func ocidType(id string) string {
	if match := ocidPattern.FindStringSubmatch(id); match != nil {
		return match[1]
	}
	return ""
}

func isOrigin(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && u.Host != "" && (endpoint == "https://"+u.Host || endpoint == "http://"+u.Host)
}

func checkSetNames(names ...string) error {
	for _, name := range names {
		if !setNamePattern.MatchString(name) {
			return errorf(provider.Misconfigured,
				"%q is not a backend set's name, which has only letters, digits, - and _", name)
		}
	}
	return nil
}
