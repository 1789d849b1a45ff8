package overhttp

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
)

// keysPath has the public keys of ServiceAccount tokens. By default, every ServiceAccount may read it.
const keysPath = "/openid/v1/jwks"

var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512}

// issuer recognises the tokens that the API server has signed, with no request for each.
type issuer struct {
	client  rest.Interface
	keys    atomic.Pointer[jose.JSONWebKeySet]
	refresh rate.Sometimes
}

func newIssuer(client rest.Interface) *issuer {
	i := &issuer{client: client, refresh: rate.Sometimes{Interval: 10 * time.Second}}
	i.keys.Store(&jose.JSONWebKeySet{})
	return i
}

// issued reports whether a token was signed for the user and the audience, and has not expired.
// It may still have been revoked, which only a TokenReview shows.
func (i *issuer) issued(ctx context.Context, token, username, audience string) bool {
	parsed, err := jwt.ParseSigned(token, algorithms)
	if err != nil {
		return false
	}
	var claims jwt.Claims
	signed := func() bool {
		return slices.ContainsFunc(i.keys.Load().Keys, func(key jose.JSONWebKey) bool {
			return parsed.Claims(key.Key, &claims) == nil
		})
	}
	if !signed() {
		// The keys may have been rotated.
		if i.refresh.Do(func() { i.fetchKeys(ctx) }); !signed() {
			return false
		}
	}
	return claims.Validate(jwt.Expected{Subject: username, AnyAudience: jwt.Audience{audience}}) == nil
}

func (i *issuer) fetchKeys(ctx context.Context) {
	// A sender that hangs up must not use up the refresh.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	var keys jose.JSONWebKeySet
	body, err := i.client.Get().AbsPath(keysPath).SetHeader("Accept", "*/*").DoRaw(ctx)
	if err == nil && json.Unmarshal(body, &keys) == nil {
		i.keys.Store(&keys)
	}
}
