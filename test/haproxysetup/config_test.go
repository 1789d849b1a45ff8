package haproxysetup_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/internal/pki"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestOutputPassesHAProxysCheckWithoutWarnings(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{
		"--node-port=30080",
		"--service=edge/gateway:https --backend=Shop_443.eu --slots=1 --host=edge.example.com",
		"--node-port=30080 --ipv6 --host=2001:db8::1 --slots=2000",
	} {
		h := newHost(t)
		h.install(strings.Fields(flags)...)
		h.write("var/state", "1\n")
		if output := h.run("/usr/sbin/haproxy", "-c", "-f", h.path(mainConfig)); strings.Contains(output, "WARNING") {
			t.Errorf("%s:\n%s", flags, output)
		}
	}
}

func TestListenerAdmitsOnlyLbregsCertificate(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	// The listener must work in spite of what it inherits.
	h.editConfig("mode http",
		"mode http\n    option forwardfor\n    default-server check ssl verify none send-proxy-v2")
	h.install("--node-port=30080")
	h.start()

	var secret corev1.Secret
	check.NoError(t, yaml.Unmarshal([]byte(h.read("out/secret.yaml")), &secret))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secret.Data["ca.crt"])
	level := func(client ...pki.Pair) string {
		config := &tls.Config{RootCAs: roots}
		for _, pair := range client {
			certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
			check.NoError(t, err)
			config.Certificates = append(config.Certificates, certificate)
		}
		conn, err := tls.Dial("tcp", h.api.String(), config)
		if err != nil {
			return ""
		}
		defer conn.Close()
		fmt.Fprintln(conn, "show cli level")
		reply, _ := io.ReadAll(conn)
		return strings.TrimSpace(string(reply))
	}
	other, err := pki.New("127.0.0.1")
	check.NoError(t, err)
	lbreg := pki.Pair{Cert: secret.Data["tls.crt"], Key: secret.Data["tls.key"]}
	server := []byte(h.read("etc/haproxy/lbreg/server.pem"))

	if got := level(lbreg); got != "admin" {
		t.Errorf("with lbreg's certificate: got %q", got)
	}
	if got := level() + level(other.Client) + level(pki.Pair{Cert: server, Key: server}); got != "" {
		t.Errorf("with no certificate, another authority's or the server's own: got %q", got)
	}
}
