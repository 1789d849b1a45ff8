package oncall_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestTheReadersRoleIsEnoughAndChangesNothing(t *testing.T) {
	t.Parallel()
	admin := newSite(t, "edge")
	admin.startStandalone()
	admin.expect(0, "plan", "keep +10.0.0.1:30080") // its Secret is in lbreg's namespace, which it has to find
	admin.expect(0, "drain worker-1 --force --wait")
	s := admin.asReader()

	s.await("why worker-1", "is out of set web", "cause +node worker-1: admin asked for a drain, forced")
	s.expect(0, "events", "write.confirmed")
	s.expect(0, "timeline -o -", "worker-1")
	s.expect(0, "replay", " 0 different, 0 unknown")
	s.expect(0, "deadletters list", "No dead letters")
	s.expect(0, "plugins --timeout=100ms", "No plugin answers")
	for _, command := range []string{"status", "phases worker-1", "wait lbr/shop", "wait node/worker-1 --for=clean"} {
		if r := s.expect(0, command); strings.Contains(r.stdout+r.stderr, "forbidden") {
			t.Errorf("lbreg %s: %+v", command, r)
		}
	}
	s.expect(2, "doctor", "ok +CRDs", "ok +leader", "ok +pods", "ok +functions", "ok +history",
		"unknown +admission +the webhook configurations", "ok +admission", "ok +permissions",
		"unknown +Secrets +shop: the content", "ok +balancers", "0 failed, 2 not checked")

	s.ctl("delete pod --force", second)
	for _, command := range []string{"drain worker-1", "resume worker-1", "retry worker-1", "suspend shop",
		"deadletters redrive --all", "credentials -n edge"} {
		s.expect(1, command, "forbidden|cannot create")
	}
	s.checkRules()

	// Another pod shares the namespace.
	s.addPod("deployment/lbreg", "gateway", "host-1", s.NATSURL())
	s.ctl("delete pod --force", first)
	check.Eventually(t, "the policy", func() error { return s.run("events").match(1, "gateway", "may forward ports only") })
	admin.expect(0, "events", "through pod edge/gateway")
	s.diagnose("unknown history: .*forbidden") // a refusal says nothing about the install
}

// checkRules goes through all that the API server allows the reader, so a rule that is added later is checked too.
func (s site) checkRules() {
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	s.Must(err)
	review, err := kubernetes.NewForConfigOrDie(config).AuthorizationV1().SelfSubjectRulesReviews().Create(s.t.Context(),
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: s.namespace}},
		metav1.CreateOptions{})
	s.Must(err)
	harmless := []string{"create pods/portforward []", "create pods/eviction [lbreg:doctor]",
		"get pods/portforward []", "get secrets [lbreg-nats-reader]"}
	seen := 0
	for _, rule := range review.Status.ResourceRules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				request := fmt.Sprint(verb, " ", resource, " ", rule.ResourceNames)
				reads := slices.Contains([]string{"get", "list", "watch"}, verb)
				// Reading these gives a credential, or a connection.
				opens := strings.ContainsAny(resource, "*/") || resource == "secrets" || strings.Contains(resource, "webhook")
				switch {
				case slices.Contains(harmless, request):
					seen++
				case !strings.HasSuffix(resource, "reviews") && (!reads || opens):
					s.t.Errorf("the reader may %s", request)
				}
			}
		}
	}
	if seen != len(harmless) {
		s.t.Errorf("the review lacks the reader's own rules: %v", review.Status)
	}
}
