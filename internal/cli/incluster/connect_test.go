package incluster

import (
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/pki"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// test/oncall has the servers that are reached through the API server.
func TestANATSOutsideTheClusterMustShowItsCertificate(t *testing.T) {
	own, err := pki.New("127.0.0.1")
	check.NoError(t, err)
	other, err := pki.New("127.0.0.1")
	check.NoError(t, err)
	pair, err := tls.X509KeyPair(own.Server.Cert, own.Server.Key)
	check.NoError(t, err)
	url := natstest.Start(t, &natsserver.Options{TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}}).ClientURL()
	_, err = natstest.Ensure(t, natstest.Bus(t, url, nats.Secure(&tls.Config{InsecureSkipVerify: true})).NewKeeper(bus.Storage{}))
	check.NoError(t, err)

	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ca := other.CA
		if strings.HasSuffix(r.URL.Path, "/secrets/own") {
			ca = own.CA
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(corev1.Secret{Data: map[string][]byte{"ca.crt": ca}})
	}))
	defer api.Close()
	client, err := kube.New(&rest.Config{Host: api.URL})
	check.NoError(t, err)
	in := &Install{Namespace: "edge", client: client}
	for secret, trusted := range map[string]bool{"own": true, "other": false, "": false} {
		c, err := in.connect(t.Context(), server{url: url, caSecret: secret}, bus.Access{}, slog.New(slog.DiscardHandler))
		if err == nil {
			c.Close()
		}
		if trusted != (err == nil) || err != nil && !strings.Contains(err.Error(), "certificate") {
			t.Errorf("with the authority %q: %v", secret, err)
		}
	}
}
