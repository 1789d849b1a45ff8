package bus_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/pki"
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
		TLSConfig: must(server.GenTLSConfig(&server.TLSConfigOpts{CertFile: file("crt", certs.Server.Cert), KeyFile: file("key", certs.Server.Key), CaFile: ca, Verify: true})),
	}).ClientURL()

	whole := bus.Access{NatsUser: "a.b", NatsPassword: "secret", NatsCaFile: ca, NatsCertFile: file("client.crt", certs.Client.Cert), NatsKeyFile: file("client.key", certs.Client.Key)}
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
