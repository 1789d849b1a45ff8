package admission

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

func trusts(c *credentials, serving *tls.Certificate, host string) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.caBundle)
	_, err := serving.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
	return err
}

func renewed(t *testing.T, stored map[string][]byte, host string) (map[string][]byte, *credentials) {
	t.Helper()
	data, _, err := renew(stored, host, time.Now())
	check.NoError(t, err)
	if _, changed, _ := renew(data, host, time.Now()); changed {
		t.Fatal("a second renewal changes the Secret again")
	}
	c, err := parseCredentials(data)
	check.NoError(t, err)
	check.NoError(t, trusts(c, c.serving, host))
	return data, c
}

// One replica reads the Secret later than another, so each must trust what the other serves.
func TestRenewalNeverBreaksTrust(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const host = "lbreg-admission.lbreg-system.svc"
		data, before := renewed(t, nil, host)
		replaced := 0
		for range 16 {
			<-time.After(40 * 24 * time.Hour)
			var after *credentials
			data, after = renewed(t, data, host)
			check.NoError(t, trusts(before, after.serving, host))
			check.NoError(t, trusts(after, before.serving, host))
			if after.token != before.token {
				t.Fatal("the token changed")
			}
			if !after.serving.Leaf.Equal(before.serving.Leaf) {
				replaced++
			}
			before = after
		}
		if replaced < 2 {
			t.Errorf("the certificate was replaced %d times in 640 days", replaced)
		}
	})
}

func TestAnUnusableSecretIsMended(t *testing.T) {
	data, _ := renewed(t, nil, "old.example")
	renewed(t, data, "192.0.2.1")

	_, c := renewed(t, map[string][]byte{"tls.crt": []byte("x"), tokenKey: []byte("../x")}, "old.example")
	if bytes.ContainsAny([]byte(c.token), "./") {
		t.Errorf("the token is %q", c.token)
	}
}
