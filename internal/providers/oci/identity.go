package oci

import (
	"cmp"
	"context"
	"crypto/rsa"

	"github.com/lbreg/lbreg/provider"
)

// identity is who calls.
type identity interface {
	// credentials returns what to sign with right now.
	credentials(ctx context.Context) (credentials, error)
}

// credentials is a parsed key, and the id that OCI knows it by.
// It is the SDK's KeyProvider, and an identity that never changes.
type credentials struct {
	keyID string
	key   *rsa.PrivateKey
	// region is a principal's own.
	region string
}

func (c credentials) KeyID() (string, error)                           { return c.keyID, nil }
func (c credentials) PrivateRSAKey() (*rsa.PrivateKey, error)          { return c.key, nil }
func (c credentials) credentials(context.Context) (credentials, error) { return c, nil }

// identify returns the identity that cfg asks for, and the region to call.
func identify(ctx context.Context, cfg Config) (identity, string, error) {
	if cmp.Or(cfg.Auth, APIKey) == APIKey {
		creds, err := apiKey(cfg)
		return creds, cfg.Region, err
	}
	p := principals[cfg.Auth]
	if p == nil {
		return nil, "", errorf(provider.Misconfigured,
			"%q is not a way to authenticate; use %s, %s or %s", cfg.Auth, APIKey, InstancePrincipal, WorkloadIdentity)
	}
	creds, err := p.credentials(ctx)
	if err != nil {
		return nil, "", err
	}
	region := cmp.Or(cfg.Region, creds.region)
	if !regionPattern.MatchString(region) {
		return nil, "", errorf(provider.Misconfigured, "the %s gives %q as its region; set oci.region", p.name, region)
	}
	return p, region, nil
}

func apiKey(cfg Config) (credentials, error) {
	switch {
	case cfg.Region == "":
		return credentials{}, errorf(provider.Misconfigured, "an API key needs a region; set apiKey.region")
	case ocidType(cfg.Tenancy) != "tenancy":
		return credentials{}, errorf(provider.Misconfigured,
			"apiKey.tenancy is not a tenancy's OCID, which starts with ocid1.tenancy.")
	case ocidType(cfg.User) != "user":
		return credentials{}, errorf(provider.Misconfigured,
			"apiKey.user is not a user's OCID, which starts with ocid1.user.")
	}
	key, err := parseKey(cfg.PrivateKey, cfg.Passphrase)
	if err != nil {
		return credentials{}, err
	}
	id, err := fingerprint(key)
	return credentials{keyID: cfg.Tenancy + "/" + cfg.User + "/" + id, key: key}, err
}
