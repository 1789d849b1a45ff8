package install

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/natstest"
)

// Knative is deploy/knative, applied and ready for its bridges.
type Knative struct {
	*Install
	NATS      *server.Server
	Functions map[bus.Function]Function
	// Passwords has the NATS server's environment.
	Passwords map[string]string
	overrides []string
}

// KnativeCRDVariable names a file with Knative's own Service CRD, which is not part of this project.
const KnativeCRDVariable = "LBREG_TEST_KNATIVE_CRD"

// KnativeCRD returns the path of Knative's own Service CRD, or else of a stand-in that checks nothing.
func (i *Install) KnativeCRD() string {
	return cmp.Or(os.Getenv(KnativeCRDVariable), i.Path("test/install/testdata/stand-in-crd.yaml"))
}

// ApplyKnative makes the credentials and applies deploy/knative, as a user would.
func (i *Install) ApplyKnative() {
	i.t.Helper()
	i.Ctl("apply", "--server-side", "--filename", i.KnativeCRD())
	i.Must(i.AwaitCRDs(i.t.Context()))
	if output, err := i.Lbreg("credentials"); err != nil {
		i.t.Fatalf("lbreg credentials: %v\n%s", err, output)
	}
	i.Deploy("knative")
}

// StartKnative runs NATS, and a stand-in for Knative that stops a function once it has been idle.
func (i *Install) StartKnative(idle time.Duration) *Knative {
	i.t.Helper()
	i.ApplyKnative()
	k := &Knative{Install: i, Functions: map[bus.Function]Function{}}
	k.Passwords = i.LocalEnvironment(i.Template("statefulset/lbreg-nats").Spec)
	k.startNATS()
	k.overrides = []string{"LBREG_NATS_URL=" + k.NATS.ClientURL(), "LBREG_NATS_REPLICAS=1"}
	for _, function := range bus.Functions {
		k.Functions[function] = k.serveFunction(function, idle)
		setting := fmt.Sprintf("LBREG_%s_URL=%s", strings.ToUpper(string(function)), k.Functions[function].URL)
		k.overrides = append(k.overrides, setting)
	}
	return k
}

// StartBridge starts one replica of the bridge.
func (k *Knative) StartBridge(env ...string) *Process {
	k.t.Helper()
	cmd := k.Pod("deployment/lbreg-bridge")(k.overrides...)
	cmd.Env = append(cmd.Env, env...)
	return k.Start(cmd)
}

func (k *Knative) startNATS() {
	users, err := os.ReadFile(k.Path("deploy/knative/nats/users.conf"))
	k.Must(err)
	config := `tls { cert_file: "$TLS_CERT", key_file: "$TLS_KEY" }` + "\n" + string(users)
	for name, value := range k.Passwords {
		config = strings.ReplaceAll(config, "$"+name, value)
	}
	k.NATS = natstest.New(k.t, config)
}
