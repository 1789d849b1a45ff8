package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

var (
	//go:embed static.cfg
	staticConfig []byte
	//go:embed newcomer.sh
	scriptPrelude string
)

// startWithoutLbreg sets up what a newcomer has: the app behind HAProxy's server lines, volumes and a clone.
func (s *site) startWithoutLbreg(ctx context.Context) error {
	const config = "/etc/haproxy/haproxy.cfg"
	s.Workload, s.replicas = "Deployment", len(s.nodes)
	fill := strings.NewReplacer("POLICY", s.Policy, "KIND", s.Workload, "REPLICAS", fmt.Sprint("replicas: ", s.replicas),
		"labels: {lbreg.dev/inject: enabled}", "", "port: 80,", "port: 80, nodePort: 30080,")
	err := errors.Join(apply(ctx, fill.Replace(appManifests)), addVolumes(ctx, len(s.nodes)), serveDNS(s.client),
		os.CopyFS("clone/deploy", os.DirFS(trial.DeployDir)),
		command(ctx, "haproxy:x:99:99::/:/bin/false\n", "tee", "--append", "/etc/passwd"),
		os.MkdirAll("/var/lib/haproxy", 0o755), os.MkdirAll("/etc/haproxy", 0o755),
		os.WriteFile(config, staticConfig, 0o600), s.awaitApp(ctx))
	if err != nil {
		return err
	}
	if s.Knative {
		if err := apply(ctx, knativeCRD); err != nil {
			return err
		}
		go s.standInForKnative()
	}
	// HAProxy takes each server to be up until its first check.
	err = check.Poll(ctx, "each node port", func() (err error) {
		for _, n := range s.nodes {
			err = errors.Join(err, get(fmt.Sprintf("http://10.88.0.1%d:30080", n.number)))
		}
		return err
	})
	if err != nil {
		return err
	}
	haproxy, err := start("haproxy", exec.Command("haproxy", "-W", "-db", "-f", config, "-p", "/run/haproxy.pid"))
	if err != nil {
		return err
	}
	return haproxy.Await(ctx, func(context.Context) error { return get("http://" + host) })
}

func runScript(ctx context.Context, script string) error {
	if err := os.WriteFile("script.sh", []byte(scriptPrelude+script), 0o600); err != nil {
		return err
	}
	return command(ctx, "", "sh", "script.sh")
}
