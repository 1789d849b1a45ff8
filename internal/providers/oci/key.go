package oci

import (
	"bytes"
	"crypto/md5"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"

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
		return "", err
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(der)), " ", ":"), nil
}

func parseKey(pem, passphrase []byte) (*rsa.PrivateKey, error) {
	pem = bytes.TrimSpace(bytes.TrimPrefix(pem, []byte("\ufeff")))
	// A Secret made from a file, or with echo, ends in a line break.
	key, err := common.PrivateKeyFromBytesWithPassword(pem, bytes.TrimRight(passphrase, "\r\n"))
	if err != nil {
		return nil, errorf(provider.Unauthenticated, "cannot read the private key (%v); "+
			"store one RSA private key in PEM, with its line breaks, "+
			"and check apiKey.passphrase if it is encrypted", err)
	}
	return key, nil
}
