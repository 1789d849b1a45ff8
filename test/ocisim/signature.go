package ocisim

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxClockSkew = 5 * time.Minute

var authorization = regexp.MustCompile(
	`^Signature version="1",headers="([^"]+)",keyId="([^"]+)",algorithm="rsa-sha256",signature="([^"]+)"$`)

// authentic reports whether r is recent and signed, body and all, by a known key.
func (s *Sim) authentic(r *http.Request, body []byte) bool {
	match := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil {
		return false
	}
	signed, key := strings.Fields(match[1]), s.publicKey(match[2])
	signature, err := base64.StdEncoding.DecodeString(match[3])
	if err != nil || key == nil {
		return false
	}
	if date, err := http.ParseTime(r.Header.Get("Date")); err != nil || time.Since(date).Abs() > maxClockSkew {
		return false
	}

	required := []string{"date", "(request-target)", "host"}
	if r.Method == http.MethodPut {
		required = append(required, "content-length", "content-type", "x-content-sha256")
		sum := sha256.Sum256(body)
		if r.Header.Get("X-Content-Sha256") != base64.StdEncoding.EncodeToString(sum[:]) {
			return false
		}
	}
	for _, name := range required {
		if !slices.Contains(signed, name) {
			return false
		}
	}
	digest := sha256.Sum256([]byte(signingString(r, signed)))
	return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) == nil
}

func (s *Sim) publicKey(id string) *rsa.PublicKey {
	defer s.lock()()
	return s.keys[id]
}

func signingString(r *http.Request, headers []string) string {
	lines := make([]string, len(headers))
	for i, name := range headers {
		value := r.Header.Get(name)
		switch name {
		case "(request-target)":
			value = strings.ToLower(r.Method) + " " + r.RequestURI
		case "host":
			value = r.Host
		}
		lines[i] = name + ": " + value
	}
	return strings.Join(lines, "\n")
}
