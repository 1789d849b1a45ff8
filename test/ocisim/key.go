package ocisim

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"sync"
)

// Key is a user's API key.
type Key struct {
	Tenancy     string
	User        string
	Fingerprint string
	// PEM is Private in PKCS#8, unencrypted.
	PEM     []byte
	Private *rsa.PrivateKey
}

var defaultKey = sync.OnceValue(NewKey)

// DefaultKey returns the key that every simulator in this process starts with.
func DefaultKey() Key { return defaultKey() }

// NewKey generates a key, which is slow. No simulator accepts it until [Sim.AddKey].
func NewKey() Key {
	private := must(rsa.GenerateKey(rand.Reader, 2048))
	sum := md5.Sum(must(x509.MarshalPKIXPublicKey(&private.PublicKey)))
	der := must(x509.MarshalPKCS8PrivateKey(private))
	return Key{
		Tenancy:     "ocid1.tenancy.oc1..sim",
		User:        "ocid1.user.oc1..sim",
		Fingerprint: strings.ReplaceAll(fmt.Sprintf("% x", sum), " ", ":"),
		PEM:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
		Private:     private,
	}
}

func (k Key) id() string { return k.Tenancy + "/" + k.User + "/" + k.Fingerprint }

// AddKey accepts calls signed with k. To let another user sign with the same
// key, add a copy with another Tenancy and User.
func (s *Sim) AddKey(k Key) {
	defer s.lock()()
	s.keys[k.id()] = &k.Private.PublicKey
}

// RevokeKey answers calls signed with k with 401.
func (s *Sim) RevokeKey(k Key) {
	defer s.lock()()
	delete(s.keys, k.id())
}

// AddSessionToken accepts calls from a principal that was issued token for key.
func (s *Sim) AddSessionToken(token string, key *rsa.PublicKey) {
	defer s.lock()()
	s.keys["ST$"+token] = key
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("ocisim: %w", err))
	}
	return v
}
