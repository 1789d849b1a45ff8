package incluster

import "testing"

func TestServiceOf(t *testing.T) {
	for host, want := range map[string]string{
		"lbreg-nats":                          "own/lbreg-nats",
		"nats.infra":                          "infra/nats",
		"nats.infra.svc":                      "infra/nats",
		"nats-0.nats.infra.svc.cluster.local": "infra/nats",
		"nats.example.com":                    "/",
		"192.0.2.1":                           "/",
	} {
		if namespace, name := serviceOf(host, "own"); namespace+"/"+name != want {
			t.Errorf("%s: got %s/%s, want %s", host, namespace, name, want)
		}
	}
}
