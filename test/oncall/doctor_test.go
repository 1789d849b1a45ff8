package oncall_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/traffic"
)

func TestDoctorFindsEachFaultOfAnInstall(t *testing.T) {
	t.Parallel()
	s := newSite(t, "edge")
	s.expect(1, "doctor", "FAILED +CRDs .*lbregistrars.* is not installed\n +Fix: ", "FAILED +leader .*not installed",
		"unknown +functions", "unknown +admission", "unknown +permissions")
	lbreg, _ := s.startStandalone()
	s.await("doctor", "0 with a warning, 0 failed, 0 not checked")

	s.Ctl("patch", "crd/nodecleans.nodes.peppy-ratio.dev", "--type=json", `--patch=[{"op": "remove",
		"path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/drain/properties/force"}]`)
	s.diagnose("failed CRDs: nodecleans.* is older .* drops spec.drain.force$")
	s.ctl("delete clusterrolebinding lbreg-nodeevents")
	s.diagnose("failed permissions: the ServiceAccount lbreg may not create nodecleans, delete nodecleans$")
	_, err := s.CreateNode(t.Context(), "unseen", "10.0.0.9")
	s.Must(err)
	s.diagnose("failed functions: nodeevents has not handled node unseen")
	s.applyStandalone()

	s.setStatus("pod/"+second, `{conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: lbreg,
		image: a, imageID: a, ready: false, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}}]}`)
	if f := s.diagnose("failed pods: .* is not ready: CrashLoopBackOff"); !strings.Contains(f.Fix, "logs --previous "+second) {
		t.Errorf("got the fix %q", f.Fix)
	}
	s.ctl("delete pod --force", second)
	s.diagnose("failed pods: the Deployment lbreg-2 has 0 of 1 pods")
	s.addPod("deployment/lbreg-2", second, "host-1", s.NATSURL())
	s.diagnose("warning pods: every replica is on the node host-1")
	_, js := natstest.Connect(t, s.NATSURL(), bus.LocalCredentials)
	_, err = js.Publish(t.Context(), "lbreg.dead.status", []byte("not an event"))
	s.Must(err)
	s.diagnose("warning history: there are dead letters, 1 in all")
	s.ctl("patch secret lbreg-nats-reader --type=merge", "--patch=stringData: {password: wrong}")
	s.diagnose("failed history: .*Authorization Violation")

	// What lbreg recorded while it ran proves nothing now.
	lbreg.Stop()
	s.expect(1, "doctor", "FAILED +leader +lbreg is not running", "unknown +functions",
		"FAILED +admission +a test eviction got no answer", "unknown +balancers")
	s.ctl("delete mutatingwebhookconfiguration lbreg-admission")
	s.diagnose("failed admission: a webhook configuration lbreg-admission is missing")
	s.ctl("set env deployment/lbreg deployment/lbreg-2 LBREG_ADMISSION_SERVICE=")
	s.ctl("delete pod --force", first, second)
	s.diagnose("warning admission: it is off")

	s.start("--components=bridge")
	s.ctl("patch lbr/shop --type=merge", "--patch=spec: {weight: 5}")
	s.expect(1, "doctor --timeout=1s", "FAILED +functions +reconcile has not handled registrar shop",
		"FAILED +functions +status has not handled registrar shop", "unknown +balancers .*no sync of the present spec")
}

func TestDoctorFindsEachFaultOfARegistrar(t *testing.T) {
	t.Parallel()
	s := newSite(t, "edge")
	_, balancer := s.startStandalone()
	edit := func(spec string) { s.ctl("patch lbr/shop --type=merge", "--patch=spec: "+spec) }

	// lbreg itself notices these only at its next sync.
	s.Sim.RevokeKey(ocisim.DefaultKey())
	s.diagnose("failed balancers: shop at .*401")
	s.Sim.AddKey(ocisim.DefaultKey())
	s.putKey([]byte("not a key"))
	s.diagnose("failed Secrets: shop: key .key.pem. of the Secret edge/oci-api-key")
	s.ctl("delete secret", rig.KeySecret)
	s.diagnose("failed Secrets: shop: the Secret edge/oci-api-key does not exist")

	edit("{apiKey: {privateKey: {namespace: " + rig.Namespace + "}}}")
	s.follow(s.diagnose("failed Secrets: shop: the ServiceAccount lbreg may not read lbreg-system/oci-api-key").Fix)
	edit("{backendSetName: wbe}")
	s.diagnose(`failed balancers: shop at .*no backend set "wbe" \(it has web\)`)
	s.ctl("create service nodeport app --tcp=80")
	edit("{backendSetName: web, port: null, service: {namespace: edge, name: app, port: 81}}")
	s.diagnose(`failed balancers: shop at .*has no port 81 \(it has 80 named 80\)`)
	s.diagnose("warning admission: rollouts in edge do not wait")
	s.expect(0, "suspend shop")
	s.diagnose("unknown balancers: .*suspended")

	// A set that already has its backends shows no permission to write.
	balancer.AddSet("full", ocisim.SetOptions{})
	balancer.Add("full", ocisim.Backend{Address: "10.0.0.1", Port: 30080})
	adopter := rig.Registrar("adopter", balancer.ID, "full", 30080)
	adopter.Spec.NodeSelector = shopNodes
	_, err := s.Kube.Registrars.Create(t.Context(), adopter, metav1.CreateOptions{})
	s.Must(err)
	s.diagnose("unknown balancers: adopter at .*permission to write")
}

func TestDoctorTellsWhetherAReloadEmptiesABackend(t *testing.T) {
	t.Parallel()
	haproxytest.Require(t)
	ctx, s := t.Context(), newSite(t, "edge")
	lbreg, _ := s.startStandalone()
	newProxy := func(name string, lines func(*traffic.Site) []string) *traffic.Site {
		site, err := traffic.NewSite(ctx, s.Rig, traffic.Options{Name: name, Lines: lines})
		s.Must(err)
		t.Cleanup(site.Close)
		s.Must(site.Join(ctx, name+"-1"))
		return site
	}
	dynamic := newProxy("dynamic", func(*traffic.Site) []string { return nil })
	newProxy("static", func(site *traffic.Site) []string {
		return []string{"server one " + site.Address("static-1").String() + " check inter 250ms"}
	})
	slots := newProxy("slots", nil)
	s.expect(1, "doctor", "FAILED +reloads +dynamic at edge: a reload of HAProxy empties backend web",
		"unknown +reloads +slots at edge", "ok +reloads +static at edge")

	// The names in HAProxy's own log lead to the nodes.
	servers, err := slots.Proxy.Servers(ctx, traffic.Backend)
	s.Must(err)
	i := slices.IndexFunc(servers, func(server haproxytest.Server) bool { return server.Status == "UP" })
	s.await("why --registrar=slots web/"+servers[i].Name, `slots-1 \(.*\) is in set web`)
	s.await("why web/one", `static-1 \(.*\) is in set web`)

	s.Must(slots.Proxy.Reload(ctx))
	s.diagnose("failed reloads: slots at edge: .*the last one freed all its slots")
	s.Must(slots.Proxy.SaveState(ctx))
	s.Must(slots.Proxy.Reload(ctx))
	s.diagnose("ok reloads: slots at edge")
	lbreg.Stop()
	s.start()
	s.diagnose("ok reloads: slots at edge")

	dynamic.Proxy.Crash()
	s.diagnose("failed balancers: dynamic at edge: cannot reach HAProxy")
	s.diagnose("unknown reloads: dynamic at edge")

	crt, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "a", MaxAge: 48 * time.Hour})
	s.Must(err)
	s.Must(s.PutSecret(ctx, "edge", "tls", map[string][]byte{"ca.crt": crt, "tls.crt": crt, "tls.key": key}))
	s.ctl("patch lbr/dynamic --type=merge", "--patch=spec: {haproxy: {tls: {secretName: tls}}}")
	s.diagnose("warning Secrets: dynamic: tls.crt of edge/tls expires on")
}
