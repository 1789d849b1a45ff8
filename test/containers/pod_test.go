package containers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tcnetwork "github.com/testcontainers/testcontainers-go/network"

	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// background is the context of pods, which outlive the test that starts them.
var background = context.Background()

// pod is a workload's container. It can be started again after it has ended.
type pod struct {
	testcontainers.Container
	site    *site
	name    string
	aliases []string
	// ready is the port and path that answer once it has started.
	ready string
	// ip changes with each start.
	ip atomic.Value
	// logged is how much of its log has been collected.
	logged int64
}

// podOptions are what a pod has besides its workload.
type podOptions struct {
	name, ready string
	aliases     []string
	// args replace the workload's, and env adds to its own.
	args, env []string
	// volumes has the files of each folder.
	volumes map[string]map[string][]byte
}

// newPod creates a container with the workload's arguments, environment, confinement and memory limit.
func (s *site) newPod(w workload, o podOptions) (*pod, error) {
	spec, env := w.Containers[0], maps.Clone(w.env)
	for _, setting := range o.env {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	if o.args != nil {
		spec.Args = o.args
	}
	maps.Copy(o.volumes, w.secrets)
	var binds []string
	for path, files := range o.volumes {
		dir, err := s.newVolume(files)
		if err != nil {
			return nil, err
		}
		binds = append(binds, dir+":"+path+":ro")
	}
	security := spec.SecurityContext
	c, err := testcontainers.Run(background, s.docker.images[spec.Name],
		testcontainers.WithNoStart(), testcontainers.WithCmd(spec.Args...), testcontainers.WithEnv(env),
		testcontainers.WithLabels(s.docker.labels), tcnetwork.WithNetwork(o.aliases, s.network),
		testcontainers.WithConfigModifier(func(c *container.Config) {
			c.Hostname, c.User = o.name, fmt.Sprint(*security.RunAsUser, ":", *security.RunAsGroup)
		}),
		testcontainers.WithHostConfigModifier(func(c *container.HostConfig) {
			c.Binds, c.ReadonlyRootfs, c.Memory = binds, *security.ReadOnlyRootFilesystem,
				spec.Resources.Limits.Memory().Value()
			c.CapDrop, c.SecurityOpt = []string{"ALL"}, []string{"no-new-privileges"}
			// The name of a pod that is down must not be looked for outside the network.
			c.DNS, c.DNSSearch = append(c.DNS, port.Loopback), []string{"."}
		}))
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", o.name, err)
	}
	p := &pod{Container: c, site: s, name: o.name, aliases: o.aliases, ready: o.ready}
	p.ip.Store("")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods = append(s.pods, p)
	return p, nil
}

// newVolume returns a folder that a pod's user can read. Its parent keeps other users out.
func (s *site) newVolume(files map[string][]byte) (string, error) {
	dir, err := os.MkdirTemp(s.dir, "")
	if err != nil {
		return "", err
	}
	for name, data := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, data, 0o600), os.Chmod(path, 0o644))
	}
	return dir, errors.Join(err, os.Chmod(dir, 0o755))
}

// start returns once the pod is ready.
func (p *pod) start() error {
	if _, err := p.site.docker.ContainerStart(background, p.GetContainerID(),
		client.ContainerStartOptions{}); err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	return p.awaitReady()
}

func (p *pod) awaitReady() error {
	ip, err := p.ContainerIP(background)
	if err != nil || net.ParseIP(ip) == nil {
		return fmt.Errorf("%s has no address: %w", p.name, err)
	}
	p.ip.Store(ip)
	return check.Poll(background, p.name+" to be ready", func() error {
		_, err := install.Get(p.url(p.ready))
		return err
	})
}

func (p *pod) address() string { return p.ip.Load().(string) }

func (p *pod) url(portAndPath string) string { return "http://" + p.address() + portAndPath }

// stop sends SIGTERM, and fails unless the pod has ended cleanly, now or before.
func (p *pod) stop() error {
	grace := int((30 * time.Second).Seconds())
	if _, err := p.site.docker.ContainerStop(background, p.GetContainerID(),
		client.ContainerStopOptions{Timeout: &grace}); err != nil {
		return fmt.Errorf("stop %s: %w", p.name, err)
	}
	return p.endedWith(0)
}

func (p *pod) kill() error {
	const killed = 128 + 9
	if _, err := p.site.docker.ContainerKill(background, p.GetContainerID(),
		client.ContainerKillOptions{}); err != nil {
		return fmt.Errorf("kill %s: %w", p.name, err)
	}
	return check.Poll(background, p.name+" to die", func() error { return p.endedWith(killed) })
}

func (p *pod) endedWith(code int) error {
	state, err := p.State(background)
	if err == nil && (state.Running || state.ExitCode != code) {
		return fmt.Errorf("%s is %s with the exit code %d, want it to have ended with %d",
			p.name, state.Status, state.ExitCode, code)
	}
	p.ip.Store("")
	return err
}

func (p *pod) pause() error {
	_, err := p.site.docker.ContainerPause(background, p.GetContainerID(), client.ContainerPauseOptions{})
	return err
}

func (p *pod) resume() error {
	_, err := p.site.docker.ContainerUnpause(background, p.GetContainerID(), client.ContainerUnpauseOptions{})
	return err
}

// cutOff takes the pod's network away. It runs on, and no peer is told.
func (p *pod) cutOff() error {
	p.ip.Store("")
	_, err := p.site.docker.NetworkDisconnect(background, p.site.network.ID,
		client.NetworkDisconnectOptions{Container: p.GetContainerID()})
	return err
}

func (p *pod) reconnect() error {
	if _, err := p.site.docker.NetworkConnect(background, p.site.network.ID, client.NetworkConnectOptions{
		Container: p.GetContainerID(), EndpointConfig: &network.EndpointSettings{Aliases: p.aliases},
	}); err != nil {
		return err
	}
	return p.awaitReady()
}

// collectLog writes what the pod has logged since the last call.
func (p *pod) collectLog(w io.Writer) error {
	log, err := p.Logs(background)
	if err != nil {
		return err
	}
	defer log.Close()
	if _, err := io.CopyN(io.Discard, log, p.logged); err != nil {
		return err
	}
	fresh, err := io.ReadAll(log)
	p.logged += int64(len(fresh))
	for line := range strings.Lines(string(fresh)) {
		fmt.Fprint(w, p.name, " ", line)
	}
	return err
}

// together does something to all the pods at once.
func together(do func(*pod) error, pods ...*pod) error {
	results := make(chan error)
	for _, p := range pods {
		go func() { results <- do(p) }()
	}
	var err error
	for range pods {
		err = errors.Join(err, <-results)
	}
	return err
}
