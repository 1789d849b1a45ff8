package oci

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
)

const podToken = "eyJwb2QifQ.eyJzZWNyZXQifQ.c2ln"

// issuer stands in for the services that give a principal its token.
type issuer struct {
	sim    *ocisim.Sim
	issued atomic.Int32
	// lifetime is that of new tokens, in seconds.
	lifetime atomic.Int64
	// override, if set, sees token requests first, and reports whether it answered.
	override atomic.Pointer[func(http.ResponseWriter) bool]
}

func (i *issuer) intercept(f func(http.ResponseWriter) bool) { i.override.Store(&f) }

// handler issues a token for the public key in a request, and wraps it as an answer.
func (i *issuer) handler(wrap func(token string) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if override := i.override.Load(); override != nil && (*override)(w) {
			return
		}
		var request struct {
			PublicKey []byte `json:"publicKey"`
			PodKey    string `json:"podKey"`
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if block, _ := pem.Decode([]byte(request.PodKey)); block != nil {
			request.PublicKey = block.Bytes
		}
		claims := fmt.Appendf(nil, `{"exp": %d, "jti": %d}`, time.Now().Unix()+i.lifetime.Load(), i.issued.Add(1))
		token := "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
		i.sim.AddSessionToken(token, must(x509.ParsePKIXPublicKey(request.PublicKey)).(*rsa.PublicKey))
		fmt.Fprint(w, wrap(token))
	}
}

func selfSigned(ip net.IP) []byte {
	key := ocisim.DefaultKey()
	template := &x509.Certificate{
		Subject:     pkix.Name{OrganizationalUnit: []string{"opc-tenant:" + key.Tenancy}},
		NotAfter:    time.Now().Add(time.Hour),
		IPAddresses: []net.IP{ip},
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Private.Public(), key.Private))
	return encodePEM("CERTIFICATE", der)
}

func (i *issuer) mockInstance(t *testing.T) {
	mux, cert := http.NewServeMux(), selfSigned(net.IPv6loopback)
	for path, body := range map[string][]byte{
		"/instance/region":           []byte("phx"),
		"/identity/cert.pem":         cert,
		"/identity/intermediate.pem": cert,
		"/identity/key.pem":          ocisim.DefaultKey().PEM,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
	}
	mux.Handle("POST /v1/x509", i.handler(func(token string) string { return fmt.Sprintf(`{"token": %q}`, token) }))
	url := serve(t, mux)
	t.Setenv("OCI_METADATA_BASE_URL", url)
	t.Setenv("OCI_SDK_AUTH_CLIENT_REGION_URL", url)
}

func (i *issuer) mockOKE(t *testing.T) {
	issue := i.handler(func(token string) string {
		return string(must(json.Marshal(fmt.Appendf(nil, `{"token": "ST$%s"}`, token))))
	})
	listener := listenOnOKEPort(t)
	ip := listener.Addr().(*net.TCPAddr).IP
	cert := selfSigned(ip)
	server := &httptest.Server{
		Listener: listener,
		TLS:      &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(cert, ocisim.DefaultKey().PEM))}},
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			equal(t, "authorization", r.Header.Get("Authorization"), "Bearer "+podToken)
			issue(w, r)
		})},
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Setenv("KUBERNETES_SERVICE_HOST", ip.String())
	t.Setenv("OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH", writeFile(t, cert))
	t.Setenv("OCI_RESOURCE_PRINCIPAL_VERSION", "2.2")
	t.Setenv("OCI_RESOURCE_PRINCIPAL_REGION", "us-phoenix-1")
}

// listenOnOKEPort finds a free loopback address, since the SDK fixes the port.
func listenOnOKEPort(t *testing.T) net.Listener {
	for n := 1; ; n++ {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.%d:12250", n))
		if err == nil {
			return listener
		}
		if n == 254 {
			t.Fatal(err)
		}
	}
}

// asEachPrincipal runs test with f.config set for a principal that has no token yet.
func asEachPrincipal(t *testing.T, test func(*fixture, *issuer)) {
	for _, auth := range []Auth{InstancePrincipal, WorkloadIdentity} {
		t.Run(string(auth), func(t *testing.T) {
			f := newFixture(t, nlbID)
			f.sim.RevokeKey(ocisim.DefaultKey())
			f.config = Config{BalancerID: nlbID, Endpoint: f.config.Endpoint, Auth: auth}
			i := &issuer{sim: f.sim}
			i.lifetime.Store(3600)
			i.mockInstance(t)
			i.mockOKE(t)
			replace(t, &principals, newPrincipals(serviceAccountToken(writeFile(t, []byte(podToken+"\n")))))
			test(f, i)
		})
	}
}

func TestBalancersShareAPrincipalsToken(t *testing.T) {
	asEachPrincipal(t, func(f *fixture, i *issuer) {
		var readers sync.WaitGroup
		for range 10 {
			readers.Go(func() {
				b, err := New(f.Context(), f.config)
				if err == nil {
					_, err = b.Read(f.Context(), nil)
				}
				if err != nil {
					f.Error(err)
				}
			})
		}
		readers.Wait()
		f.Balancer = mustNew(f.T, f.config)
		f.apply(f.adding(node(1)))
		equal(f, "tokens issued", i.issued.Load(), 1)

		f.cloud.Fail(ocisim.AnyCall, 1, http.StatusUnauthorized)
		_, err := f.Read(f.Context(), nil)
		wantError(f, err, provider.Unauthenticated)
	})
}

func TestRegionDefaultsToThePrincipals(t *testing.T) {
	asEachPrincipal(t, func(f *fixture, _ *issuer) {
		f.config.BalancerID, f.config.Endpoint = lbID, ""
		equal(f, "host", hostOf(mustNew(f.T, f.config)), "https://iaas.us-phoenix-1.oraclecloud.com")
		f.config.Region = "eu-frankfurt-1"
		equal(f, "host", hostOf(mustNew(f.T, f.config)), "https://iaas.eu-frankfurt-1.oraclecloud.com")
	})
}

// stall makes token requests hang until resumed. The context ends once one does.
func (i *issuer) stall(t *testing.T) (ctx context.Context, resume func()) {
	ctx, cancel := context.WithCancel(t.Context())
	resumed, resume := context.WithCancel(t.Context())
	i.intercept(func(http.ResponseWriter) bool {
		cancel()
		<-resumed.Done()
		return false
	})
	return ctx, resume
}

func TestWaitForATokenEndsWithTheContext(t *testing.T) {
	asEachPrincipal(t, func(f *fixture, i *issuer) {
		ctx, resume := i.stall(f.T)
		_, err := New(ctx, f.config)
		wantError(f, err, provider.Failed, "no token in time")

		i.lifetime.Store(0) // due for renewal at once
		resume()
		f.Balancer = mustNew(f.T, f.config)

		ctx, resume = i.stall(f.T)
		_, err = f.Read(ctx, nil)
		wantError(f, err, provider.Failed, "no token in time")

		i.lifetime.Store(3600)
		resume()
		equal(f, "set", f.web().Name, "web")
	})
}

func TestPrincipalRecoversFromBadAnswers(t *testing.T) {
	asEachPrincipal(t, func(f *fixture, i *issuer) {
		for status, body := range map[int]string{http.StatusForbidden: "denied " + podToken, http.StatusOK: ""} {
			i.intercept(func(w http.ResponseWriter) bool {
				w.WriteHeader(status)
				fmt.Fprint(w, body)
				return true
			})
			_, err := New(f.Context(), f.config)
			wantError(f, err, provider.Unauthenticated, "got no token", principals[f.config.Auth].fix)
			if strings.Contains(err.Error(), podToken) {
				f.Errorf("%q holds a token", err)
			}
		}
		i.override.Store(nil)
		f.Balancer = mustNew(f.T, f.config)
		equal(f, "set", f.web().Name, "web")
	})
}
