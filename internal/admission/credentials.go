package admission

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"

	"github.com/lbreg/lbreg/internal/kube"
)

// A certificate gets a successor at half its life, and is replaced by it at three quarters.
// So the API server has long trusted a certificate before any replica serves it.
const (
	certificateLife = 360 * 24 * time.Hour
	renewWithin     = certificateLife / 2
	replaceWithin   = certificateLife / 4
)

// The keys of the Secret, besides those of the certificate that is served. The other
// certificate is its successor, or its predecessor without a key.
const (
	tokenKey     = "token"
	otherCertKey = "other.crt"
	otherKeyKey  = "other.key"
)

// credentials are shared by the replicas, through a Secret.
type credentials struct {
	serving  *tls.Certificate
	caBundle []byte
	// token is in the path of each webhook. The API server does not authenticate itself in any other way.
	token string
}

func loadCredentials(
	ctx context.Context, client *kube.Client, namespace, host string, now time.Time,
) (loaded *credentials, err error) {
	secrets := client.CoreV1().Secrets(namespace)
	err = retry.OnError(retry.DefaultBackoff, kube.IsRace, func() error {
		secret, err := kube.Find(ctx, secrets.Get, Name)
		if err != nil {
			return err
		}
		var stored map[string][]byte
		if secret != nil {
			stored = secret.Data
		}
		data, changed, err := renew(stored, host, now)
		switch {
		case err != nil || !changed:
		case secret == nil:
			// RBAC can limit an apply to one name, and cannot limit a create. With a
			// field manager of its own, the second of two replicas gets a conflict.
			_, err = secrets.Apply(ctx, applycorev1.Secret(Name, namespace).WithData(data),
				metav1.ApplyOptions{FieldManager: kube.FieldManager + "-" + rand.Text()})
		default:
			secret.Data = data
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		}
		if err == nil {
			loaded, err = parseCredentials(data)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("keep the webhooks' certificate in the Secret %s/%s: %w", namespace, Name, err)
	}
	return loaded, nil
}

// renew returns the Secret's next data. It replaces whatever is missing, damaged, old or for another host.
func renew(stored map[string][]byte, host string, now time.Time) (data map[string][]byte, changed bool, err error) {
	lasts := func(crt, key []byte, d time.Duration) bool {
		pair, err := tls.X509KeyPair(crt, key)
		return err == nil && pair.Leaf.VerifyHostname(host) == nil && pair.Leaf.NotAfter.Sub(now) > d
	}
	generate := func() ([]byte, []byte, error) {
		return cert.GenerateSelfSignedCertKeyWithOptions(
			cert.SelfSignedCertKeyOptions{Host: host, MaxAge: certificateLife})
	}
	crt, key := stored[corev1.TLSCertKey], stored[corev1.TLSPrivateKeyKey]
	nextCrt, nextKey, token := stored[otherCertKey], stored[otherKeyKey], stored[tokenKey]
	switch hasNext := lasts(nextCrt, nextKey, replaceWithin); {
	case lasts(crt, key, renewWithin) || lasts(crt, key, replaceWithin) && hasNext:
	case lasts(crt, key, replaceWithin):
		nextCrt, nextKey, err = generate()
		changed = true
	case hasNext:
		// The old one stays trusted, since other replicas serve it until they read the Secret again.
		crt, key, nextCrt, nextKey, changed = nextCrt, nextKey, crt, nil, true
	default:
		crt, key, err = generate()
		nextCrt, nextKey, changed = nil, nil, true
	}
	if !validToken.Match(token) {
		token, changed = []byte(strings.ToLower(rand.Text())), true
	}
	return map[string][]byte{
		corev1.TLSCertKey: crt, corev1.TLSPrivateKeyKey: key,
		otherCertKey: append([]byte{}, nextCrt...), otherKeyKey: append([]byte{}, nextKey...), tokenKey: token,
	}, changed, err
}

// validToken can be a segment of a Service's path.
var validToken = regexp.MustCompile(`^[a-z0-9]{26}$`)

func parseCredentials(data map[string][]byte) (*credentials, error) {
	serving, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	return &credentials{
		serving: &serving, token: string(data[tokenKey]),
		caBundle: slices.Concat(data[corev1.TLSCertKey], data[otherCertKey]),
	}, err
}
