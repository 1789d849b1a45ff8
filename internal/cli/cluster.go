package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as kubectl has it
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/text"
)

// cluster holds the flags that choose a cluster, as kubectl's do.
type cluster struct{ kubeconfig, context string }

func (c *cluster) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.context}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(limitedRules{rules}, overrides)
}

// limitedRules refuses a kubeconfig that would exhaust memory, since client-go expands aliases without limit.
type limitedRules struct {
	*clientcmd.ClientConfigLoadingRules
}

func (r limitedRules) Load() (*clientcmdapi.Config, error) {
	for _, path := range r.GetLoadingPrecedence() {
		// A pipe can be read only once, and client-go reports a file that cannot be opened.
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		if err := errors.Join(text.CheckLimits(file), file.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return r.ClientConfigLoadingRules.Load()
}

func (c *cluster) config() (*rest.Config, error) {
	config, err := c.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: set KUBECONFIG or --kubeconfig, or run make sandbox")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return config, nil
}

func (c *cluster) client() (*kube.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	return kube.New(config)
}

// installed returns a client of a cluster that answers, and has lbreg's CRDs.
func (c *cluster) installed(ctx context.Context) (*kube.Client, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	return client, client.CheckInstalled(ctx)
}

// username is who the API server takes the caller for. It is empty if the server does not say, since that
// must not stop a drain.
func (c *cluster) username(ctx context.Context) string {
	client, err := c.client()
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	review, err := client.AuthenticationV1().SelfSubjectReviews().
		Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return text.Truncate(review.Status.UserInfo.Username, 253)
}
