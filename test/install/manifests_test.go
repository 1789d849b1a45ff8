package install_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// admitPod checks that Pod Security admits a workload's pod, and refuses the same pod running as root.
func (s site) admitPod(workload string) {
	s.t.Helper()
	s.Ctl("label", "--overwrite", "namespace", rig.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "dry-run"}, Spec: s.Template(workload).Spec}
	if strings.HasPrefix(workload, "statefulset/") {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "data"})
	}
	pods, dryRun := s.Client.CoreV1().Pods(rig.Namespace), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	if _, err := pods.Create(s.t.Context(), pod, dryRun); err != nil {
		s.t.Errorf("%s: %v", workload, err)
	}
	pod.Spec.Containers[0].SecurityContext.RunAsNonRoot = nil
	if _, err := pods.Create(s.t.Context(), pod, dryRun); err == nil || !strings.Contains(err.Error(), "restricted") {
		s.t.Errorf("%s as root: got %v, want a refusal by Pod Security", workload, err)
	}
}

// It is not parallel, because NATS reads its configuration's variables from the environment.
func TestKnativeManifests(t *testing.T) {
	s := newSite(t, install.New(t))
	s.ApplyKnative()
	s.admitPod("deployment/lbreg-bridge")
	s.admitPod("statefulset/lbreg-nats")
	for _, function := range bus.Functions {
		s.admitPod("ksvc/lbreg-" + string(function))
		s.knativeAllows("ksvc/lbreg-" + string(function))
	}
	s.leastPrivilege()
	s.changesOneAnnotationOfANode("lbreg-bridge")
	s.natsConfiguration()
	s.credentials()

	t.Run("were checked against Knative's own schema", func(t *testing.T) {
		if os.Getenv(install.KnativeCRDVariable) == "" {
			check.Skip(t, fmt.Errorf("the Knative Services were not checked against Knative's schema: "+
				"set %s to a file with its Service CRD", install.KnativeCRDVariable))
		}
		err := s.Apply(t.Context(), `{"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": `+
			`{"name": "typo"}, "spec": {"noSuchField": {}}}`)
		if err == nil || !strings.Contains(err.Error(), "noSuchField") {
			t.Errorf("a Service with an unknown field gave %v, want a refusal that names it", err)
		}
	})
}

// knativeAllows keeps to fields that Serving's webhook takes with no feature flag. Its CRD lists the gated ones too.
func (s site) knativeAllows(service string) {
	get := func(path string) string {
		return s.Ctl("get", service, "--namespace", rig.Namespace, "--output=jsonpath={"+path+"}")
	}
	for path, allowed := range map[string][]string{
		".spec.template.spec": {
			"containers", "serviceAccountName", "enableServiceLinks", "timeoutSeconds", "containerConcurrency",
			"volumes",
		},
		".spec.template.spec.containers[0]": {
			"name", "image", "args", "env", "envFrom", "resources", "securityContext", "volumeMounts",
		},
		".spec.template.spec.containers[0].securityContext": {
			"allowPrivilegeEscalation", "capabilities", "readOnlyRootFilesystem", "runAsNonRoot", "runAsUser",
			"runAsGroup", "seccompProfile",
		},
	} {
		var fields map[string]json.RawMessage
		s.Must(json.Unmarshal([]byte(get(path)), &fields))
		for field := range fields {
			if !slices.Contains(allowed, field) {
				s.t.Errorf("%s sets %s.%s: check that Knative allows it by default", service, path, field)
			}
		}
	}
	container := s.Template(service).Spec.Containers[0]
	for _, v := range container.Env {
		if v.Name == "PORT" || strings.HasPrefix(v.Name, "K_") ||
			v.ValueFrom != nil && v.ValueFrom.SecretKeyRef == nil && v.ValueFrom.ConfigMapKeyRef == nil {
			s.t.Errorf("%s: Knative refuses the variable %v", service, v)
		}
	}
	if added := container.SecurityContext.Capabilities.Add; len(added) > 0 {
		s.t.Errorf("%s: Knative refuses the capabilities %v", service, added)
	}
	contains(s.t, get(".metadata.labels"), `"networking.knative.dev/visibility":"cluster-local"`)
	// The timeout is also the pod's grace period, and Knative's sidecar drains for 30 s before the function stops.
	timeout, _ := time.ParseDuration(get(".spec.template.spec.timeoutSeconds") + "s")
	if least := 30*time.Second + bus.HandlerTimeout; timeout < least {
		s.t.Errorf("%s times out after %s, want at least %s", service, timeout, least)
	}
}

func (s site) leastPrivilege() {
	const group, admission = "nodes.peppy-ratio.dev", "admissionregistration.k8s.io"
	for attributes, want := range map[authorizationv1.ResourceAttributes]string{
		{Verb: "get", Resource: "secrets", Namespace: rig.Namespace}:                                          "reconcile",
		{Verb: "list", Resource: "secrets", Namespace: rig.Namespace}:                                         "",
		{Verb: "get", Resource: "secrets", Namespace: "kube-system"}:                                          "",
		{Verb: "get", Resource: "configmaps", Namespace: rig.Namespace, Name: "lbreg-nats-suffixes"}:          "",
		{Verb: "patch", Resource: "nodes"}:                                                                    "bridge",
		{Verb: "delete", Resource: "pods", Namespace: "shop"}:                                                 "",
		{Verb: "patch", Group: admission, Resource: "mutatingwebhookconfigurations", Name: "lbreg-admission"}: "bridge",
		{Verb: "patch", Group: admission, Resource: "mutatingwebhookconfigurations", Name: "other"}:           "",
		{Verb: "create", Group: admission, Resource: "mutatingwebhookconfigurations"}:                         "",
		{Verb: "watch", Resource: "nodes"}:                                                                    "bridge",
		{Verb: "patch", Group: group, Resource: "lbregistrars"}:                                               "reconcile",
		{Verb: "delete", Group: group, Resource: "lbregistrars"}:                                              "",
		{Verb: "delete", Group: group, Resource: "nodecleans"}:                                                "nodeevents",
		{
			Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: rig.Namespace, Name: "lbreg",
		}: "bridge",
	} {
		for _, component := range []string{"bridge", "nodeevents", "reconcile", "status"} {
			review, err := s.Client.AuthorizationV1().SubjectAccessReviews().Create(s.t.Context(),
				&authorizationv1.SubjectAccessReview{
					Spec: authorizationv1.SubjectAccessReviewSpec{
						User:               "system:serviceaccount:" + rig.Namespace + ":lbreg-" + component,
						ResourceAttributes: &attributes,
					},
				}, metav1.CreateOptions{})
			s.Must(err)
			if review.Status.Allowed != (component == want) {
				s.t.Errorf("%s may %s %s in %q: %v",
					component, attributes.Verb, attributes.Resource, attributes.Namespace, review.Status.Allowed)
			}
		}
	}
}

func (s site) natsConfiguration() {
	env := s.LocalEnvironment(s.Template("statefulset/lbreg-nats").Spec)
	env["SERVER_NAME"] = "lbreg-nats-0"
	for name, value := range env {
		s.t.Setenv(name, value)
	}
	options, err := server.ProcessConfigFile(s.Path("deploy/knative/nats/nats.conf"))
	s.Must(err)
	if len(options.Routes) != 3 || len(options.Users) != 6 || !options.SyncAlways {
		s.t.Errorf("got %d routes, %d users and sync always %v",
			len(options.Routes), len(options.Users), options.SyncAlways)
	}
	if options.TLSConfig == nil || options.Cluster.TLSConfig == nil || options.AllowNonTLS {
		s.t.Error("NATS does not require TLS of both clients and routes")
	}
	for _, route := range options.Routes {
		if password, _ := route.User.Password(); password == "" || password != options.Cluster.Password {
			s.t.Errorf("the route to %s lacks the cluster's password", route.Host)
		}
	}
}

func (s site) credentials() {
	passwords := func() map[string]string { return s.Environment(s.Template("statefulset/lbreg-nats").Spec) }
	before := passwords()
	output, err := s.Lbreg("credentials")
	s.Must(err)
	if !maps.Equal(passwords(), before) || strings.Contains(output, before["BRIDGE_PASSWORD"]) {
		s.t.Errorf("a second run changed or showed a password:\n%s", output)
	}
	output, err = s.Lbreg("credentials", "--namespace=fresh")
	s.Must(err)
	contains(s.t, output, "Created the Secret fresh/lbreg-nats-bridge.")
	output, err = s.Lbreg("credentials", "--print", "--namespace=default")
	s.Must(err)
	s.Must(s.Apply(s.t.Context(), output))
	contains(s.t, s.Ctl("get", "secrets", "--output=name"), "secret/lbreg-nats-route")
}
