package oci

import (
	"bytes"
	"crypto"
	"crypto/md5"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/lbreg/lbreg/provider"
)

// Fingerprint returns the fingerprint that OCI shows for a private key in PEM.
func Fingerprint(key, passphrase []byte) (string, error) {
	private, err := parseKey(key, passphrase)
	if err != nil {
		return "", err
	}
	return fingerprint(private)
}

func fingerprint(key *rsa.PrivateKey) (string, error) {
	der, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return "", errDamagedKey()
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(der)), " ", ":"), nil
}

// parseKey does the SDK's job again, because the SDK cannot say what is wrong with a key.
func parseKey(text, passphrase []byte) (*rsa.PrivateKey, error) {
	block, err := privateKeyBlock(text)
	if err != nil {
		return nil, err
	}
	encrypted := block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != ""
	if encrypted && len(passphrase) == 0 {
		return nil, errorf(provider.Unauthenticated, "the private key is encrypted; give its passphrase in apiKey.passphrase")
	}

	key, err := decodeKey(block, passphrase)
	if err != nil && encrypted {
		// A Secret made from a file, or with echo, ends in a line break.
		key, err = decodeKey(block, bytes.TrimRight(passphrase, "\r\n"))
	}
	switch {
	case err != nil && encrypted:
		return nil, errorf(provider.Unauthenticated, "the passphrase does not decrypt the private key; check apiKey.passphrase")
	case err != nil:
		return nil, errDamagedKey()
	}
	private, ok := key.(*rsa.PrivateKey)
	if !ok {
		return nil, errNotRSA()
	}
	return private, nil
}

// privateKeyBlock skips what surrounds the key: a byte order mark, other
// blocks, and the OCI_API_KEY line that Oracle's console appends.
func privateKeyBlock(text []byte) (*pem.Block, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "PRIVATE KEY", "ENCRYPTED PRIVATE KEY", "RSA PRIVATE KEY":
			return block, nil
		case "EC PRIVATE KEY", "DSA PRIVATE KEY":
			return nil, errNotRSA()
		case "OPENSSH PRIVATE KEY":
			return nil, errorf(provider.Unauthenticated, "the private key is an SSH key; use the PEM file of an OCI API key")
		}
	}
	if bytes.Contains(text, []byte("PUBLIC KEY-----")) {
		return nil, errorf(provider.Unauthenticated, "the key is a public key; put the private key in the Secret")
	}
	return nil, errorf(provider.Unauthenticated, "the private key is not in PEM form; store the whole file, with its BEGIN and END lines and its line breaks")
}

func decodeKey(block *pem.Block, passphrase []byte) (crypto.PrivateKey, error) {
	der := block.Bytes
	if block.Headers["DEK-Info"] != "" {
		var err error
		//nolint:staticcheck // Deprecated as weak, but it is what "openssl genrsa -aes128" long wrote.
		if der, err = x509.DecryptPEMBlock(block, passphrase); err != nil {
			return nil, err
		}
	}
	switch block.Type {
	case "ENCRYPTED PRIVATE KEY":
		return pkcs8.ParsePKCS8PrivateKey(der, passphrase)
	case "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(der)
	default:
		return x509.ParsePKCS8PrivateKey(der)
	}
}

func errNotRSA() error {
	return errorf(provider.Unauthenticated, "the private key is not an RSA key, the only kind that OCI takes; make a new API key")
}

func errDamagedKey() error {
	return errorf(provider.Unauthenticated, "the private key is damaged; store the PEM file in the Secret again")
}
