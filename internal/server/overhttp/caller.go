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

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
)

// Audience is what the dispatcher's token is made for. The API server takes
// no such token, so a function cannot use it to act as the bridge.
const Audience = "lbreg-functions"

// PluginAudience is that of the token for plugins, which therefore opens none of lbreg's own functions.
const PluginAudience = "lbreg-plugins"

const (
	// trustFor is how long a token that has been revoked may go on working.
	trustFor      = 30 * time.Second
	reviewTimeout = 3 * time.Second
)

// Caller is the one user who may post events.
type Caller struct {
	// Audience is what its tokens must be made for.
	Audience string

	client   kubernetes.Interface
	username string
	trusted  *cache.LRUExpireCache
}

// NewCaller returns a caller whose tokens the API server vouches for.
func NewCaller(client kubernetes.Interface, username string) *Caller {
	return &Caller{Audience: Audience, client: client, username: username, trusted: cache.NewLRUExpireCache(16)}
}

// admit returns why a request is not the caller's, and the status that says so.
func (c *Caller) admit(r *http.Request) (status int, err error) {
	token, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !found || token == "" {
		return http.StatusUnauthorized, errors.New("send a ServiceAccount token as Authorization: Bearer")
	}
	key := sha256.Sum256([]byte(token))
	if _, ok := c.trusted.Get(key); ok {
		return http.StatusOK, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	review, err := c.client.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{c.Audience}},
	}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return http.StatusServiceUnavailable, fmt.Errorf("cannot review the token: %w", err)
	case !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, c.Audience):
		return http.StatusUnauthorized, fmt.Errorf("the token is not valid for the audience %s", c.Audience)
	case review.Status.User.Username != c.username:
		return http.StatusForbidden, fmt.Errorf("%s may not call this function: LBREG_CALLER names who may", review.Status.User.Username)
	}
	c.trusted.Add(key, struct{}{}, trustFor)
	return http.StatusOK, nil
}
