package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/deploy"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/text"
)

type permission = authorizationv1.ResourceAttributes

var errNoService = errors.New("its Knative Service was not read")

// accountOf returns the ServiceAccount that a function runs as, and its name in the shipped manifests.
// An empty function stands for the bridge. The install must have pods.
func (d *doctor) accountOf(function bus.Function) (actual, shipped string, err error) {
	pod, shipped := d.install.PodSpec(), "lbreg"
	if d.onKnative() {
		shipped = "lbreg-" + cmp.Or(string(function), "bridge")
		if service := d.functions[string(function)]; service != nil {
			pod = &service.Spec.Template.Spec
		} else if function != "" {
			return "", shipped, errNoService
		}
	}
	return cmp.Or(pod.ServiceAccountName, "default"), shipped, nil
}

func (d *doctor) checkPermissions(ctx context.Context, r *report) {
	if !d.inPods() {
		r.unknown("lbreg's own", d.whyNoPods())
		return
	}
	components := []bus.Function{""}
	if d.onKnative() {
		components = append(components, bus.Functions...)
	}
	for _, component := range components {
		account, shipped, err := d.accountOf(component)
		var needed, lacking []permission
		if err == nil {
			needed, err = d.shippedPermissions(shipped)
		}
		if err == nil {
			lacking, err = d.denied(ctx, account, needed)
		}
		switch {
		case err != nil:
			r.unknown("those of "+shipped, err)
		case len(lacking) > 0:
			r.fail("the ServiceAccount %s may not %s", account, describe(lacking)).
				fix("upgrade or apply lbreg's manifests again, which restores its roles and their bindings")
		default:
			r.ok("the ServiceAccount %s has all %d that it needs", account, len(needed))
		}
	}
}

// shippedPermissions has one entry for each request that the account's roles allow.
func (d *doctor) shippedPermissions(account string) ([]permission, error) {
	clusterRules, namespaceRules, err := deploy.RulesOf(account)
	all := map[permission]bool{}
	add := func(namespace string, rules []rbacv1.PolicyRule) {
		for _, rule := range rules {
			names := rule.ResourceNames
			if len(names) == 0 {
				names = []string{""}
			}
			for _, resource := range rule.Resources {
				p := permission{Namespace: namespace, Group: rule.APIGroups[0]}
				p.Resource, p.Subresource, _ = strings.Cut(resource, "/")
				for _, p.Verb = range rule.Verbs {
					for _, p.Name = range names {
						all[p] = true
					}
				}
			}
		}
	}
	add("", clusterRules)
	add(d.install.Namespace, namespaceRules)
	return slices.Collect(maps.Keys(all)), err
}

// denied asks the API server, so it does not matter which roles grant a permission.
func (d *doctor) denied(ctx context.Context, account string, needed []permission) ([]permission, error) {
	user := "system:serviceaccount:" + d.install.Namespace + ":" + account
	groups := []string{
		"system:serviceaccounts", "system:serviceaccounts:" + d.install.Namespace, "system:authenticated",
	}
	reviews, allowed := d.client.AuthorizationV1().SubjectAccessReviews(), make([]bool, len(needed))
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(8)
	for i := range needed {
		asking.Go(func() error {
			question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: user, Groups: groups, ResourceAttributes: &needed[i],
			}}
			review, err := reviews.Create(ctx, question, metav1.CreateOptions{})
			allowed[i] = err == nil && review.Status.Allowed
			return err
		})
	}
	err := asking.Wait()
	var lacking []permission
	for i, p := range needed {
		if !allowed[i] {
			lacking = append(lacking, p)
		}
	}
	return lacking, err
}

func describe(permissions []permission) string {
	each := make([]string, len(permissions))
	for i, p := range permissions {
		each[i] = strings.TrimSpace(p.Verb + " " + strings.TrimSuffix(p.Resource+"/"+p.Subresource, "/") + " " + p.Name)
	}
	return text.Some(each)
}
