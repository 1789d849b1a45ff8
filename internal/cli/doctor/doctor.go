// Package doctor checks an install from end to end, and changes nothing.
//
// A check passes only on evidence. What could not be looked at is [Unknown], never [OK].
package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server/election"
)

// requestTimeout is longer than the API server waits for a webhook.
const requestTimeout = 15 * time.Second

// Options are what the command line decides.
type Options struct {
	Config *rest.Config
	// Namespace is lbreg's, or empty to look in all.
	Namespace string
	// OCIEndpoint replaces OCI's own, unless the install names one.
	OCIEndpoint string
	// Patience is how long the functions get to catch up with a recent change.
	Patience time.Duration
	// OpenHistory connects as the commands that read the log do.
	OpenHistory func(*incluster.Install) (*incluster.Connection, error)
}

// doctor has what the checks share. Each check may use what those before it have found.
type doctor struct {
	Options
	client *kube.Client

	// install is nil if none was found, and missing says why.
	install *incluster.Install
	missing error
	// settings is nil unless lbreg runs in the cluster, and they could be read.
	settings *incluster.Settings
	// outage is set if what lbreg has recorded may be out of date.
	outage *election.Outage
	// leaderUnknown is set if the Lease could not be read.
	leaderUnknown error
	// functions are the Knative Services, by the name of their function.
	functions map[string]*knativeService
	// registrars have their ledgers. They are nil if unlisted is set.
	registrars []*v1alpha1.LBRegistrar
	unlisted   error
}

// Run returns the findings of every check. It fails only if the cluster cannot be used at all.
func Run(ctx context.Context, options Options) ([]*Finding, error) {
	config := rest.CopyConfig(options.Config)
	config.Timeout = requestTimeout
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	version, err := client.Discovery().ServerVersion()
	if err != nil {
		return nil, client.Unreachable(err)
	}
	options.Config = config
	d := &doctor{Options: options, client: client}
	d.install, d.missing = incluster.Find(ctx, config, options.Namespace)
	if d.inPods() {
		if settings, err := d.install.Settings(ctx); err == nil { // the check of the history reports an error
			d.settings = &settings
		}
	}
	d.registrars, _, d.unlisted = client.ListRegistrars(ctx)

	var findings []*Finding
	for _, check := range []struct {
		name string
		run  func(context.Context, *report)
	}{
		{"cluster", func(_ context.Context, r *report) { checkVersion(r, version.GitVersion) }},
		{"CRDs", d.checkCRDs},
		{"leader", d.checkLeader},
		{"pods", d.checkPods},
		{"functions", d.checkFunctions},
		{"history", d.checkHistory},
		{"admission", d.checkAdmission},
		{"permissions", d.checkPermissions},
		{"Secrets", d.checkSecrets},
		{"balancers", d.checkBalancers},
		{"reloads", d.checkReloads},
	} {
		r := &report{check: check.name}
		check.run(ctx, r)
		findings = append(findings, r.findings...)
	}
	return findings, ctx.Err()
}

// inPods reports whether lbreg is installed in the cluster itself.
func (d *doctor) inPods() bool { return d.install != nil && len(d.install.Deployments) > 0 }

var errOutside = errors.New("lbreg runs outside the cluster")

// whyNoPods is for a check that needs lbreg's workloads.
func (d *doctor) whyNoPods() error {
	if d.missing != nil {
		return d.missing
	}
	return errOutside
}

// whyStale says why lbreg's own records may not describe the present. It is nil if they do.
func (d *doctor) whyStale() error {
	if d.outage != nil {
		return errors.New("lbreg is not keeping its records up to date")
	}
	return d.leaderUnknown
}

// get decodes an object of a kind that has no typed client.
func (d *doctor) get(ctx context.Context, into any, path ...string) error {
	result := d.client.Discovery().RESTClient().Get().AbsPath(path...).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}
