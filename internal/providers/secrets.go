package providers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/provider"
)

// secrets reads each Secret once, so that a key and its passphrase are of one version.
type secrets struct {
	*Opener
	read map[string]*corev1.Secret
}

func (o *Opener) secrets() secrets { return secrets{o, map[string]*corev1.Secret{}} }

func (s secrets) name(ref v1alpha1.SecretValue) string {
	return cmp.Or(ref.Namespace, s.namespace) + "/" + ref.SecretKeyRef.Name
}

func (s secrets) describe(ref v1alpha1.SecretValue) string {
	return fmt.Sprintf("key %q of the Secret %s", ref.SecretKeyRef.Key, s.name(ref))
}

func (s secrets) value(ctx context.Context, ref v1alpha1.SecretValue, optional bool) ([]byte, error) {
	name, namespace := s.name(ref), cmp.Or(ref.Namespace, s.namespace)
	if !kube.IsName(namespace) || !kube.IsName(ref.SecretKeyRef.Name) {
		return nil, unusable("%q cannot be a Secret's namespace and name: correct the spec", name)
	}
	if s.read[name] == nil {
		secret, err := s.kube.FindSecret(ctx, namespace, ref.SecretKeyRef.Name)
		switch {
		case apierrors.IsForbidden(err):
			return nil, unusable("lbreg may not read the Secret %s: "+
				"grant it get on that Secret, as deploy/components/secret-reader does", name)
		case err != nil:
			return nil, fmt.Errorf("read the Secret %s: %w", name, err)
		case secret == nil && optional:
			return nil, nil
		case secret == nil:
			return nil, unusable("the Secret %s does not exist: create it, or correct the spec", name)
		}
		s.read[name] = secret
	}
	data := s.read[name].Data
	value, ok := data[ref.SecretKeyRef.Key]
	if !ok && !optional {
		return nil, unusable("the Secret %s has no key %q (it has: %s): add it, or correct the spec",
			name, ref.SecretKeyRef.Key, strings.Join(slices.Sorted(maps.Keys(data)), ", "))
	}
	return value, nil
}

func unusable(format string, args ...any) error {
	return &provider.Error{Code: provider.Unauthenticated, Message: fmt.Sprintf(format, args...)}
}
