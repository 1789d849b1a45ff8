package bus_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/pki"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestNatsWithMutualTLSAndAPassword(t *testing.T) {
	certs, dir := must(pki.New("127.0.0.1")), t.TempDir()
	file := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		return must(path, os.WriteFile(path, data, 0o600))
	}
	ca := file("ca", certs.CA)
	url := natstest.Start(t, &server.Options{
		Username: "a.b", Password: "secret", TLSVerify: true,
		TLSConfig: must(server.GenTLSConfig(&server.TLSConfigOpts{
			CertFile: file("crt", certs.Server.Cert), KeyFile: file("key", certs.Server.Key), CaFile: ca, Verify: true,
		})),
	}).ClientURL()

	whole := bus.Access{
		NatsUser: "a.b", NatsPassword: "secret", NatsCaFile: ca,
		NatsCertFile: file("client.crt", certs.Client.Cert), NatsKeyFile: file("client.key", certs.Client.Key),
	}
	for name, spoil := range map[string]func(*bus.Access){
		"nothing":         nil,
		"the password":    func(s *bus.Access) { s.NatsPassword = "" },
		"the CA":          func(s *bus.Access) { s.NatsCaFile = "" },
		"the certificate": func(s *bus.Access) { s.NatsCertFile = "" },
	} {
		settings := whole
		if spoil != nil {
			spoil(&settings)
		}
		conn, err := natstest.Dial(url, settings.NatsOptions(url)...)
		if (err == nil) != (spoil == nil) {
			t.Errorf("with %s missing: got %v", name, err)
		}
		if err == nil {
			if conn.Opts.InboxPrefix != "_INBOX.a_b" {
				t.Errorf("the inbox is %q, want the user's own", conn.Opts.InboxPrefix)
			}
			conn.Close()
		}
	}
}

// holder admits whoever signs the server's nonce with its key. A server with no operator discards the JWT.
type holder ed25519.PublicKey

func (h holder) Check(client server.ClientAuthentication) bool {
	signature, err := base64.RawURLEncoding.DecodeString(client.GetOpts().Sig)
	return err == nil && ed25519.Verify(ed25519.PublicKey(h), client.GetNonce(), signature)
}

func TestNatsWithACredsFile(t *testing.T) {
	// The seed is all zeros, between its prefix and its checksum.
	const creds = `-----BEGIN NATS USER JWT-----
header.claims.signature
------END NATS USER JWT------

-----BEGIN USER NKEY SEED-----
SUAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAEQ
------END USER NKEY SEED------
`
	user := holder(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey))
	url := natstest.Start(t, &server.Options{CustomClientAuthentication: user, AlwaysEnableNonce: true}).ClientURL()
	path := filepath.Join(t.TempDir(), "user.creds")
	check.NoError(t, os.WriteFile(path, []byte(creds), 0o600))

	for file, want := range map[string]error{path: nil, "": nats.ErrAuthorization} {
		conn, err := natstest.Dial(url, bus.Access{NatsCredsFile: file}.NatsOptions(url)...)
		if conn.Close(); !errors.Is(err, want) {
			t.Errorf("with the file %q: got %v, want %v", file, err, want)
		}
	}
}
