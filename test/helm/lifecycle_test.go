package helm_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// site is a cluster with two nodes and a balancer, in which the test stands in for the kubelet.
type site struct {
	*install.Install
	t        *testing.T
	balancer *ocisim.Balancer
}

func newSite(t *testing.T) site {
	i := install.New(t)
	s := site{i, t, i.Sim.AddBalancer(ocisim.LoadBalancerID("site"))}
	s.balancer.AddSet("web", ocisim.SetOptions{})
	for _, n := range []string{"1", "2"} {
		_, err := s.CreateNode(t.Context(), "worker-"+n, "10.0.0."+n)
		s.Must(err)
	}
	s.Ctl("label", "namespace", rig.Namespace, "pod-security.kubernetes.io/warn=restricted")
	return s
}

// startHelm runs it in the background. It must succeed with no warning, such as Pod Security's.
func (s site) startHelm(args ...string) (wait func()) {
	s.t.Helper()
	cmd := helmCommand(s.t, append(args, "--kubeconfig", s.Kubeconfig, "--namespace", rig.Namespace)...)
	var printed bytes.Buffer
	cmd.Stdout, cmd.Stderr = &printed, &printed
	s.Must(cmd.Start())
	return func() {
		s.t.Helper()
		if err := cmd.Wait(); err != nil || strings.Contains(strings.ToLower(printed.String()), "warn") {
			s.t.Fatalf("helm %s: %v\n%s", args, err, &printed)
		}
		s.Must(s.AwaitCRDs(s.t.Context()))
	}
}

func (s site) helm(args ...string) {
	s.t.Helper()
	s.startHelm(args...)()
}

// runJob waits for a Job that has not run, and runs it under its own account.
func (s site) runJob() (printed string) {
	s.t.Helper()
	jobs := s.Client.BatchV1().Jobs(rig.Namespace)
	var job batchv1.Job
	check.Eventually(s.t, "a Job", func() error {
		list, err := jobs.List(s.t.Context(), metav1.ListOptions{})
		for _, job = range list.Items {
			if job.Status.StartTime == nil {
				return nil
			}
		}
		return errors.Join(err, errors.New("there is none"))
	})
	printed, err := output(s.Pod("job/" + job.Name)())
	s.Must(err)
	job.Status = batchv1.JobStatus{
		StartTime: new(metav1.Now()), CompletionTime: new(metav1.Now()), Succeeded: 1,
		Conditions: []batchv1.JobCondition{
			{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
			{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
		},
	}
	_, err = jobs.UpdateStatus(s.t.Context(), &job, metav1.UpdateOptions{})
	s.Must(err)
	return printed
}

// register uses the policy that has a finalizer, and could empty the set.
func (s site) register() {
	s.t.Helper()
	registrar := rig.Registrar("web", s.balancer.ID, "web", 30080)
	registrar.Spec.DeletionPolicy = v1alpha1.Deregister
	_, err := s.Kube.Registrars.Create(s.t.Context(), registrar, metav1.CreateOptions{})
	s.Must(err)
}

// await waits until the set has these backends, and lbreg has made all that it makes at run time.
func (s site) await(backends ...string) {
	s.t.Helper()
	check.Eventually(s.t, "lbreg to be at work", func() error {
		if got := s.balancer.Endpoints("web"); !slices.Equal(got, backends) {
			return fmt.Errorf("the set has %v, want %v", got, backends)
		}
		if got := s.obstacles(); len(got) < len(obstacles) {
			return fmt.Errorf("it has made only %v", got)
		}
		return nil
	})
}

// obstacles are what lbreg makes at run time that must not outlast it, by the kinds that have each.
var obstacles = map[string]string{
	"validatingwebhookconfigurations": "lbreg-admission",
	"mutatingwebhookconfigurations":   "lbreg-admission",
	"mutatingadmissionpolicies":       "lbreg-admission",
	"nodes":                           v1alpha1.DelayDeletionAnnotation,
	"nodecleans":                      v1alpha1.CleanFinalizer,
	"lbregistrars":                    v1alpha1.DeregisterFinalizer,
}

func (s site) obstacles() (found []string) {
	s.t.Helper()
	for kind, part := range obstacles {
		metadata := s.Ctl("get", kind, "--output=jsonpath={.items[*].metadata['name','annotations','finalizers']}")
		if strings.Contains(metadata, part) {
			found = append(found, kind)
		}
	}
	return found
}

const gatedPod = `{apiVersion: v1, kind: Pod, metadata: {name: held, labels: {` + v1alpha1.GatedLabel + `: "true"}},
  spec: {containers: [{name: a, image: a}], readinessGates: [{conditionType: ` + string(v1alpha1.ServingGate) + `}]}}`

func TestAnUninstallKeepsDataAndBlocksNothing(t *testing.T) {
	t.Parallel()
	for name, way := range map[string]struct {
		install func(site)
		// uninstall calls stop when the pods would stop, which is after lbreg has lost its roles.
		uninstall func(s site, stop func()) (printed string)
	}{
		"helm": {
			func(s site) { s.helm("install", "lbreg", chart, "--set=image=lbreg") },
			func(s site, stop func()) string {
				defer s.startHelm("uninstall", "lbreg")()
				check.Eventually(s.t, "the hook", func() error {
					_, err := s.Kubectl(s.t.Context(), "get", "--namespace", rig.Namespace, "job/lbreg-cleanup")
					return err
				})
				stop()
				return s.runJob()
			},
		},
		"kubectl": {
			func(s site) { s.Deploy("standalone") },
			func(s site, stop func()) string {
				s.Ctl("delete", "--kustomize", deploy+"/standalone", uninstallSelector(s.t))
				stop()
				printed, err := output(s.Command(s.t.Context(), "cleanup"))
				s.Must(err)
				return printed
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			way.install(s)
			s.register()
			lbreg := s.Start(s.Pod("deployment/lbreg")())
			s.await("10.0.0.1:30080", "10.0.0.2:30080")
			if printed, err := s.Lbreg("cleanup"); err == nil || !strings.Contains(printed, "still installed") {
				t.Errorf("cleanup before the uninstall gave %v: %s", err, printed)
			}
			writes, ledgers := len(s.balancer.Writes()), s.Ctl("get", "lbledgers", "--output=name")

			contains(t, way.uninstall(s, func() {
				lbreg.Kill()
				s.Must(s.Apply(t.Context(), gatedPod))
			}), "Opened 1 readiness gates", "The 2 backends of web stay")
			if left := s.obstacles(); len(left) > 0 {
				t.Errorf("lbreg has left something in %v", left)
			}
			if left := s.Ctl("get", "deployments,services,jobs,pdb,clusterroles,clusterrolebindings,validatingadmissionpolicies",
				"--all-namespaces", "--output=name"); strings.Contains(left, "lbreg") {
				t.Errorf("some of lbreg's objects are left:\n%s", left)
			}
			if phase := s.Ctl("get", "lbregistrar/web", "--output=jsonpath={.status.phase}"); phase != "" {
				t.Errorf("the registrar still says %s", phase)
			}
			stay(t, s.Install, rig.Namespace, "namespace/"+rig.Namespace, "secret/"+rig.KeySecret, "pvc/lbreg",
				"pvc/lbreg-2", "lbregistrar/web", "nodeclean/worker-1", ledgers)
			if got := len(s.balancer.Writes()); got != writes {
				t.Errorf("the uninstall wrote to the balancer %d times", got-writes)
			}

			t.Log("a new install carries on from the ledger, so it removes a node that went meanwhile")
			s.Ctl("delete", "node", "worker-2")
			way.install(s)
			s.Start(s.Pod("deployment/lbreg")())
			s.await("10.0.0.1:30080")
		})
	}
}

// nextChart returns a copy of the chart in which a CRD has another description.
func (s site) nextChart() string {
	s.t.Helper()
	next := filepath.Join(s.t.TempDir(), "chart")
	s.Must(os.CopyFS(next, os.DirFS(chart)))
	crds, err := os.ReadFile(next + "/generated/crds.yaml")
	s.Must(err)
	crds = bytes.ReplaceAll(crds, []byte("LBLedger "), []byte("NEXT "))
	s.Must(os.WriteFile(next+"/generated/crds.yaml", crds, 0o600))
	return next
}

func (s site) hasNextCRD() bool {
	s.t.Helper()
	return strings.Contains(s.Ctl("get", "crd/lbledgers.nodes.peppy-ratio.dev", "--output=json"), "NEXT")
}

func TestKnativeKeepsItsPasswordsAndUpgradesItsCRDs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Ctl("apply", "--server-side", "--filename", s.KnativeCRD(), "--filename=testdata/monitoring-crds.yaml")
	s.Must(s.AwaitCRDs(t.Context()))
	credentials := func() string { return fmt.Sprint(s.Environment(s.Template("statefulset/lbreg-nats").Spec)) }
	flags := []string{"--values=testdata/values.yaml", "--set=layout=knative"}

	s.helm(append([]string{"install", "lbreg", chart}, flags...)...)
	contains(t, s.runJob(), "Created the Secret lbreg-system/lbreg-nats-tls")
	first, settings := credentials(), s.Template("ksvc/lbreg-reconcile").Annotations["checksum/settings"]
	expect := func(step string, newCRD bool) {
		t.Helper()
		if printed := s.runJob(); strings.Contains(printed, "Created") || credentials() != first {
			t.Errorf("the %s changed the credentials:\n%s", step, printed)
		}
		if s.hasNextCRD() != newCRD {
			t.Errorf("the %s left the wrong CRD", step)
		}
	}

	s.helm(append([]string{"upgrade", "lbreg", s.nextChart(), "--set=image=lbreg:v2,settings.LBREG_RESYNC=9m"}, flags...)...)
	expect("upgrade", true)
	if s.Template("ksvc/lbreg-reconcile").Annotations["checksum/settings"] == settings {
		t.Error("new settings made no new revision")
	}

	s.helm("rollback", "lbreg")
	expect("rollback", false)

	uninstalled := s.startHelm("uninstall", "lbreg")
	s.runJob()
	uninstalled()
	s.helm(append([]string{"install", "lbreg", chart}, flags...)...)
	expect("second install", false)
}

func TestHelmTakesOverAnInstallAndMovesToAnExternalNATS(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Deploy("standalone")
	s.register()
	s.Ctl("delete", "--kustomize", deploy+"/standalone", uninstallSelector(t))
	takeOver := strings.Fields(documented(t, "add\\s+`(--take-ownership.*?)`"))
	s.helm(append([]string{"install", "lbreg", chart, "--set=image=lbreg:v2"}, takeOver...)...)

	nats := natstest.New(t, "authorization { user: lbreg, password: secret }")
	s.Must(s.PutSecret(t.Context(), rig.Namespace, "login",
		map[string][]byte{"username": []byte("lbreg"), "password": []byte("secret")}))
	s.helm("upgrade", "lbreg", s.nextChart(), "--reset-then-reuse-values", "--force-conflicts",
		"--set=externalNATS.replicas=1,externalNATS.credentialsSecret=login,externalNATS.url="+nats.ClientURL())
	volumes := s.Template("deployment/lbreg").Spec.Volumes
	if len(volumes) != 1 || volumes[0].EmptyDir == nil || !s.hasNextCRD() {
		t.Errorf("the upgrade left the old CRD, or the volumes %v", volumes)
	}
	s.Start(s.Pod("deployment/lbreg")())
	s.await("10.0.0.1:30080", "10.0.0.2:30080")
	if nats.NumClients() == 0 {
		t.Error("lbreg does not use the external NATS")
	}
	stay(t, s.Install, rig.Namespace, "pvc/lbreg", "pvc/lbreg-2")
}
