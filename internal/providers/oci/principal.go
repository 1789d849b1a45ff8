package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/common/auth"
	"golang.org/x/sync/singleflight"

	"github.com/lbreg/lbreg/provider"
)

// principals are the identities that come from where the process runs, so
// there is one of each, and one token for all balancers.
var principals = newPrincipals(auth.KubernetesServiceAccountTokenPath)

func newPrincipals(token serviceAccountToken) map[Auth]*principal {
	return map[Auth]*principal{
		InstancePrincipal: {
			name: "instance principal",
			fix:  "it works only on an OCI instance whose metadata service the pod can reach",
			connect: func() (common.ConfigurationProvider, error) {
				return auth.InstancePrincipalConfigurationProviderWithCustomClient(withTimeout)
			},
		},
		WorkloadIdentity: {
			name: "workload identity",
			fix: "it needs an enhanced OKE cluster, " +
				"and OCI_RESOURCE_PRINCIPAL_VERSION and OCI_RESOURCE_PRINCIPAL_REGION set on the pod",
			connect: func() (common.ConfigurationProvider, error) {
				return auth.OkeWorkloadIdentityConfigurationProviderWithServiceAccountTokenProvider(token)
			},
		},
	}
}

// principal is an identity whose token the SDK fetches and renews. The SDK
// takes no context for that and may take minutes, so it runs in the background,
// once for all callers. Each caller waits until its own context ends.
type principal struct {
	name, fix string
	connect   func() (common.ConfigurationProvider, error)

	flight singleflight.Group
	source common.ConfigurationProvider // used only within flight
}

func (p *principal) credentials(ctx context.Context) (credentials, error) {
	select {
	case result := <-p.flight.DoChan("", func() (any, error) { return p.fetch() }):
		if result.Err != nil {
			// The SDK's later lines are general advice.
			cause, _, _ := strings.Cut(result.Err.Error(), "\n")
			return credentials{}, errorf(provider.Unauthenticated,
				"the %s got no token (%s); %s", p.name, sanitize(cause), p.fix)
		}
		return result.Val.(credentials), nil
	case <-ctx.Done():
		return credentials{}, errorf(provider.Failed, "the %s got no token in time; %s", p.name, p.fix)
	}
}

// fetch is quick unless the token is due for renewal.
func (p *principal) fetch() (creds credentials, err error) {
	defer func() {
		// The SDK panics on an empty answer, and on a token with no expiry.
		if r := recover(); r != nil {
			err = fmt.Errorf("malformed answer: %v", r)
		}
		// Starting again discards a bad token and the SDK's circuit breaker.
		if err != nil {
			p.source = nil
		}
	}()
	if p.source == nil {
		if p.source, err = p.connect(); err != nil {
			return creds, err
		}
	}
	if creds.keyID, err = p.source.KeyID(); err != nil {
		return creds, err
	}
	if creds.key, err = p.source.PrivateRSAKey(); err != nil {
		return creds, err
	}
	creds.region, err = p.source.Region()
	return creds, err
}

// withTimeout bounds calls to the metadata service, which the SDK does not.
// One that hung would block every later fetch.
func withTimeout(d common.HTTPRequestDispatcher) (common.HTTPRequestDispatcher, error) {
	if client, ok := d.(*http.Client); ok && client.Timeout == 0 {
		client.Timeout = 10 * time.Second
	}
	return d, nil
}

// serviceAccountToken is the path of the pod's token. The SDK's own reader
// quotes the token in an error.
type serviceAccountToken string

func (path serviceAccountToken) ServiceAccountToken() (string, error) {
	token, err := os.ReadFile(string(path))
	if errors.Is(err, os.ErrNotExist) {
		return "", errors.New("the pod has no service account token")
	}
	return strings.TrimSpace(string(token)), err
}
