package oci

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
)

const passphrase = "open sesame"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func encryptedPKCS1(key ocisim.Key) []byte {
	der := x509.MarshalPKCS1PrivateKey(key.Private)
	//nolint:staticcheck // Users have such keys.
	block, err := x509.EncryptPEMBlock(rand.Reader, "RSA PRIVATE KEY", der, []byte(passphrase), x509.PEMCipherAES128)
	return pem.EncodeToMemory(must(block, err))
}

func encryptedPKCS8[Key any](key Key) []byte {
	return encodePEM("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(key, []byte(passphrase), nil)))
}

func TestOrdinaryKeyFormsWork(t *testing.T) {
	key := ocisim.DefaultKey()
	crlf := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) }
	tests := []struct {
		name       string
		pem        []byte
		passphrase string
	}{
		{"PKCS#8", key.PEM, ""},
		{"PKCS#1", encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key.Private)), ""},
		{"encrypted PKCS#8", encryptedPKCS8(key.Private), passphrase},
		{"encrypted PKCS#1", encryptedPKCS1(key), passphrase},
		{"passphrase with a line break", encryptedPKCS8(key.Private), passphrase + "\n"},
		{"needless passphrase", key.PEM, passphrase},
		{"saved on Windows", slices.Concat([]byte("\ufeff"), crlf(key.PEM)), ""},
		{"encrypted, with CRLF", crlf(encryptedPKCS1(key)), passphrase},
		{"from Oracle's console", slices.Concat(key.PEM, []byte("OCI_API_KEY")), ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture(t, lbID)
			f.config.PrivateKey, f.config.Passphrase = tt.pem, []byte(tt.passphrase)
			f.Balancer = mustNew(t, f.config)
			equal(t, "set", f.web().Name, "web")
			equal(t, "fingerprint", must(Fingerprint(tt.pem, []byte(tt.passphrase))), key.Fingerprint)
		})
	}
}

func TestUnusableKeysAreRefusedWithTheFix(t *testing.T) {
	key, ec := ocisim.DefaultKey(), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	tests := []struct {
		name       string
		pem        []byte
		passphrase string
	}{
		{"empty", nil, ""},
		{"on one line", bytes.ReplaceAll(key.PEM, []byte("\n"), []byte(" ")), ""},
		{"cut short", encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key.Private)[:600]), ""},
		{"public", encodePEM("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Private.Public()))), ""},
		{"SSH", encodePEM("OPENSSH PRIVATE KEY", []byte("key")), ""},
		{"EC", encodePEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(ec))), ""},
		{"encrypted EC", encryptedPKCS8(ec), passphrase},
		{"PKCS#1 with no passphrase", encryptedPKCS1(key), ""},
		{"PKCS#8 with no passphrase", encryptedPKCS8(key.Private), ""},
		{"PKCS#1 with the wrong passphrase", encryptedPKCS1(key), "open barley"},
		{"PKCS#8 with the wrong passphrase", encryptedPKCS8(key.Private), "open barley"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := Fingerprint(tt.pem, []byte(tt.passphrase))
			wantError(t, err, provider.Unauthenticated, "RSA private key in PEM", "apiKey.passphrase")
			if strings.Contains(err.Error(), "open ") || strings.Contains(err.Error(), "MII") {
				t.Errorf("%q holds a secret", err)
			}
		})
	}
}

func TestRotation(t *testing.T) {
	f, next := newFixture(t, lbID), ocisim.NewKey()
	f.sim.AddKey(next)
	f.sim.RevokeKey(ocisim.DefaultKey())
	_, err := f.Read(t.Context(), nil)
	wantError(t, err, provider.Unauthenticated, "API keys")

	f.config.PrivateKey = next.PEM
	f.Balancer = mustNew(t, f.config)
	equal(t, "set", f.web().Name, "web")
}
