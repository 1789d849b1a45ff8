package overhttp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
)

// Audience is the audience of the dispatcher's token. The API server accepts
// no such token, so a function cannot use it to act as the bridge.
const Audience = "lbreg-functions"

// PluginAudience is the audience of the token for plugins. lbreg's own functions do not accept it.
const PluginAudience = "lbreg-plugins"

const (
	// trustFor is how long a review is cached, and so how long a revoked token may still work.
	trustFor      = 30 * time.Second
	reviewTimeout = 3 * time.Second
	// Tokens that the API server has not signed for the caller get this many reviews at once, and then one a second.
	unsignedBurst = 10
)

// Caller is the one user who may post events.
//
// A TokenReview decides. Reviews are rate limited, except for tokens that the API server signed for
// this user. A flood of bad tokens therefore neither reaches the API server nor locks the user out.
type Caller struct {
	// Audience is the audience that its tokens must have.
	Audience string

	client   kubernetes.Interface
	username string
	issuer   *issuer
	unsigned *rate.Limiter
	reviews  singleflight.Group
	// results has a [denial] for each token. It is too large for rate-limited reviews to fill before they expire.
	results *cache.LRUExpireCache
	// logDenial keeps a flood out of the log.
	logDenial rate.Sometimes
}

// denial is why a request is not the caller's. The zero value admits it.
type denial struct {
	status int
	err    error
}

// NewCaller returns a caller whose tokens the API server checks.
func NewCaller(client kubernetes.Interface, username string) *Caller {
	return &Caller{
		Audience: Audience, client: client, username: username,
		issuer: newIssuer(client.Discovery().RESTClient()), unsigned: rate.NewLimiter(1, unsignedBurst),
		results: cache.NewLRUExpireCache(256), logDenial: rate.Sometimes{First: unsignedBurst, Interval: time.Second},
	}
}

func (c *Caller) admit(r *http.Request) denial {
	token, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !found || token == "" {
		return denial{http.StatusUnauthorized, errors.New("send a ServiceAccount token as Authorization: Bearer")}
	}
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(token)))
	result, _, _ := c.reviews.Do(key, func() (any, error) {
		if cached, ok := c.results.Get(key); ok {
			return cached, nil
		}
		ctx := context.WithoutCancel(r.Context()) // other requests share the result
		if !c.unsigned.Allow() && !c.issuer.issued(ctx, token, c.username, c.Audience) {
			return denial{http.StatusUnauthorized, fmt.Errorf("the token was not issued to %s", c.username)}, nil
		}
		result := c.review(ctx, token)
		if result.status != http.StatusServiceUnavailable {
			c.results.Add(key, result, result.lifetime())
		}
		return result, nil
	})
	return result.(denial)
}

// lifetime is short for a denial, because an API server that has just started can deny a good token.
func (d denial) lifetime() time.Duration {
	if d.err != nil {
		return time.Second
	}
	return trustFor
}

func (c *Caller) review(ctx context.Context, token string) denial {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review, err := c.client.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{c.Audience}},
	}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return denial{http.StatusServiceUnavailable, fmt.Errorf("cannot review the token: %w", err)}
	case !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, c.Audience):
		return denial{http.StatusUnauthorized, fmt.Errorf("the token is not valid for the audience %s", c.Audience)}
	case review.Status.User.Username != c.username:
		err := fmt.Errorf("%s may not call this function: LBREG_CALLER names who may", review.Status.User.Username)
		return denial{http.StatusForbidden, err}
	}
	return denial{}
}
