package overhttp

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sign(key *ecdsa.PrivateKey, user, audience string, validFor time.Duration) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))
	return must(jwt.Signed(signer).Claims(jwt.Claims{
		ID: rand.Text(), Subject: user, Audience: jwt.Audience{audience},
		Expiry: jwt.NewNumericDate(time.Now().Add(validFor)),
	}).Serialize())
}

// test/install repeats this against a real API server.
func TestBadTokensNeitherFloodReviewsNorLockTheCallerOut(t *testing.T) {
	const user = "system:serviceaccount:lbreg-system:lbreg-bridge"
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	otherKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	good, revoked := sign(key, user, Audience, time.Hour), sign(key, user, Audience, time.Hour)

	var reviews atomic.Int64
	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == keysPath {
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}})
			return
		}
		reviews.Add(1)
		var review authenticationv1.TokenReview
		if json.NewDecoder(r.Body).Decode(&review) == nil && review.Spec.Token == good {
			review.Status.Authenticated, review.Status.User.Username = true, user
			review.Status.Audiences = []string{Audience}
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	defer apiServer.Close()
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host: apiServer.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"},
	})
	check.NoError(t, err)
	caller := NewCaller(client, user)
	caller.unsigned.SetLimit(rate.Every(time.Hour)) // so that the count does not depend on the machine's speed
	admit := func(token string) error {
		return caller.admit(&http.Request{Header: http.Header{"Authorization": {"Bearer " + token}}}).err
	}

	for i := range 50 {
		for _, bad := range []string{
			fmt.Sprint("nonsense", i),
			sign(otherKey, user, Audience, time.Hour), sign(key, "other", Audience, time.Hour),
			sign(key, user, PluginAudience, time.Hour), sign(key, user, Audience, -time.Hour),
		} {
			if admit(bad) == nil {
				t.Fatalf("%s was admitted", bad)
			}
		}
	}
	if got := reviews.Swap(0); got != unsignedBurst {
		t.Errorf("250 bad tokens caused %d reviews, want %d", got, unsignedBurst)
	}

	var requests sync.WaitGroup
	for range 50 {
		requests.Go(func() {
			if err := admit(good); err != nil {
				t.Errorf("the caller is locked out: %v", err)
			}
		})
	}
	if requests.Wait(); reviews.Load() != 1 {
		t.Errorf("the caller's token had %d reviews, want 1", reviews.Load())
	}
	if admit(revoked) == nil {
		t.Error("a signature was enough, without a review")
	}
}
