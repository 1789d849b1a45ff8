// Package pki issues the certificates for mutual TLS between one server and its client.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// The lifetime is long because nothing renews these certificates.
const lifetime = 10 * 365 * 24 * time.Hour

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Cert, Key []byte
}

// Bundle is a new authority's certificate, in PEM, and the two that it signed.
type Bundle struct {
	CA             []byte
	Server, Client Pair
}

// New returns a Bundle whose server is valid for the given names and IP addresses.
// The authority's key is discarded, so it can never sign another certificate.
func New(hosts ...string) (Bundle, error) { return newBundle(hosts, x509.ExtKeyUsageServerAuth) }

// NewCluster is [New] for servers that share a certificate, and are also clients of each other.
func NewCluster(hosts ...string) (Bundle, error) {
	return newBundle(hosts, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
}

func newBundle(hosts []string, serverUsages ...x509.ExtKeyUsage) (Bundle, error) {
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	ca, err := issue("lbreg authority", template, nil)
	if err != nil {
		return Bundle{}, err
	}
	template = &x509.Certificate{ExtKeyUsage: serverUsages}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	server, err := issue("lbreg server", template, ca)
	if err != nil {
		return Bundle{}, err
	}
	template = &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	client, err := issue("lbreg client", template, ca)
	if err != nil {
		return Bundle{}, err
	}
	return Bundle{CA: ca.Cert, Server: server.Pair, Client: client.Pair}, nil
}

type identity struct {
	Pair
	template *x509.Certificate
	signer   *ecdsa.PrivateKey
}

// issue has parent sign the template, which signs itself if there is no parent.
func issue(name string, template *x509.Certificate, parent *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().Add(lifetime)
	id := &identity{template: template, signer: key}
	if parent == nil {
		parent = id
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent.template, key.Public(), parent.signer)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	id.Cert = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	id.Key = pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})
	return id, nil
}
