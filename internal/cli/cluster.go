package cli

import (
	"cmp"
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

	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/text"
)

// cluster holds the flags that choose a cluster, as kubectl's do.
type cluster struct {
	kubeconfig, context string
	// loaded is kept, since a kubeconfig in a pipe can be read only once.
	loaded clientcmd.ClientConfig
}

func (c *cluster) loader() clientcmd.ClientConfig {
	if c.loaded != nil {
		return c.loaded
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.context}
	c.loaded = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(limitedRules{rules}, overrides)
	return c.loaded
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

// named reports whether the command line chooses the cluster.
func (c *cluster) named() bool { return c.kubeconfig != "" || c.context != "" }

// name tells people which cluster a config is for.
func (c *cluster) name(config *rest.Config) string {
	raw, _ := c.loader().RawConfig() // the config came from it
	if context := cmp.Or(c.context, raw.CurrentContext); context != "" {
		return fmt.Sprintf("the cluster of context %s (%s)", context, config.Host)
	}
	return "the cluster at " + config.Host
}

// namespaceVariable, if set, is the only namespace in which commands look for lbreg.
const namespaceVariable = "LBREG_NAMESPACE"

// namespaceOr returns the namespace that lbreg runs in, or fallback if the caller cannot find it.
func (c *cluster) namespaceOr(ctx context.Context, fallback string) string {
	if config, err := c.config(); err == nil && os.Getenv(namespaceVariable) == "" {
		if install, err := incluster.Find(ctx, config, ""); err == nil {
			return install.Namespace
		}
	}
	return fallback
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
