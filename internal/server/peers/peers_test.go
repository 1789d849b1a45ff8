package peers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/internal/server/embedded"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// site is a namespace of a real API server.
type site struct {
	*testing.T
	client    kubernetes.Interface
	namespace string
}

// member is a running replica.
type member struct {
	*Replica
	url  string
	stop func()
	// standing means that it is a candidate, and stoodBy that it has once left the Lease to another.
	standing, stoodBy atomic.Bool
}

// addPod creates a ready pod on a node of its own, and returns the address of its port.
func (s site) addPod(name string, sidecars ...corev1.Container) string {
	s.Helper()
	address, err := port.Reserve(port.Loopback)
	check.NoError(s, err)
	s.Cleanup(address.Release)
	pods := s.client.CoreV1().Pods(s.namespace)
	pod, err := pods.Create(s.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"replica": "true"}},
		Spec: corev1.PodSpec{NodeName: "node-" + name, Containers: append(sidecars, corev1.Container{
			Name: "lbreg", Image: "lbreg",
			Ports: []corev1.ContainerPort{{Name: portName, ContainerPort: int32(address.Port())}},
		})},
	}, metav1.CreateOptions{})
	check.NoError(s, err)
	pod.Status.PodIP = port.Loopback.String()
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	_, err = pods.UpdateStatus(s.Context(), pod, metav1.UpdateOptions{})
	check.NoError(s, err)
	return address.String()
}

func (s site) start(pod, listen string) *member {
	s.Helper()
	log := slog.New(slog.NewTextHandler(s.Output(), nil)).With("replica", pod)
	server, err := embedded.StartReplica(s.Context(), "127.0.0.1:0", s.TempDir(), log)
	check.NoError(s, err)
	s.Cleanup(server.Stop)
	m := &member{url: "nats://" + server.Address().String()}
	m.Replica = &Replica{
		Client: s.client, Namespace: s.namespace, Pod: pod, Selector: "replica", Listen: listen, Server: server,
		Bus: natstest.Bus(s, m.url, server.ClientOptions()...), Storage: bus.Storage{Replicas: 1}, Log: log,
	}
	check.NoError(s, m.Bus.RelayReads(s.Context()))
	stop, err := m.Start(s.Context())
	check.NoError(s, err)
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() {
		_ = m.Stand(ctx, func() { m.stoodBy.Store(true) }, func(ctx context.Context) error {
			m.standing.Store(true)
			<-ctx.Done()
			m.standing.Store(false)
			return nil
		})
	})
	m.stop = sync.OnceFunc(func() { cancel(); running.Wait(); stop() })
	s.Cleanup(m.stop)
	return m
}

func (s site) await(what string, holds func() bool) {
	s.Helper()
	check.Eventually(s, what, func() error {
		if !holds() {
			return errors.New("not yet")
		}
		return nil
	})
}

func TestReplicas(t *testing.T) {
	cluster := sandbox.New(t, sandbox.Options{WithoutCRDs: true})
	for i, story := range []struct {
		name string
		tell func(site)
	}{
		{"share one log and one password", shareOneLog},
		{"show strangers nothing", showStrangersNothing},
		{"leave the Lease to the one with a sidecar", preferTheSidecar},
		{"never mark a live leader as dead", spareTheLeader},
	} {
		t.Run(story.name, func(t *testing.T) {
			t.Parallel()
			s := site{t, cluster.Client, fmt.Sprint("story-", i)}
			_, err := s.client.CoreV1().Namespaces().Create(t.Context(),
				&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, metav1.CreateOptions{})
			check.NoError(t, err)
			story.tell(s)
		})
	}
}

func shareOneLog(s site) {
	addressA, addressB := s.addPod("a"), s.addPod("b")
	b := s.start("b", addressB)
	s.await("a replica with no history to wait for the other", b.stoodBy.Load)
	a := s.start("a", addressA)
	s.await("both to stand", func() bool { return a.standing.Load() && b.standing.Load() })
	s.await("each to count the other", func() bool { return a.OnOtherNodes() == 1 && b.OnOtherNodes() == 1 })

	added := event.New(event.NewID(), "test", event.NodeAdded, "worker", time.Now(), struct{}{})
	check.NoError(s, a.Bus.Append(s.Context(), added))
	s.await("the copy", func() bool { return !b.Bus.LogIsEmpty(s.Context()) })
	a.stop()
	s.await("the loss to show", func() bool { return b.OnOtherNodes() == 0 })

	secret, err := s.client.CoreV1().Secrets(s.namespace).Get(s.Context(), readerSecret, metav1.GetOptions{})
	check.NoError(s, err)
	reader := bus.Access{NatsUser: string(secret.Data["username"]), NatsPassword: string(secret.Data["password"])}
	var ids []string
	err = natstest.Bus(s, b.url, reader.NatsOptions(b.url)...).ReadLog(s.Context(), time.Time{}, false,
		func(stored bus.Stored) error {
			e, err := bus.Decode(stored.Data)
			ids = append(ids, e.ID())
			return err
		})
	if err != nil || len(ids) != 1 || ids[0] != added.ID() {
		s.Errorf("the survivor's log has %v, want %s: %v", ids, added.ID(), err)
	}
	if !kube.PodIsReady(b.pod("a")) {
		s.Error("a replica whose node still answers was marked as dead")
	}
}

func showStrangersNothing(s site) {
	a := s.start("a", s.addPod("a"))
	s.await("the credentials", func() bool { return a.credentials.Load() != nil })
	withCertificate := a.credentials.Load().client
	without := withCertificate.Clone()
	without.Certificates = nil
	for name, c := range map[string]struct {
		config  *tls.Config
		greeted bool
	}{"clear text": {}, "no certificate": {config: without}, "a replica": {withCertificate, true}} {
		conn, err := net.Dial("tcp", a.Listen)
		check.NoError(s, err)
		if c.config != nil {
			conn = tls.Client(conn, c.config)
		}
		_, _ = io.WriteString(conn, "PING\r\n")
		greeting := make([]byte, len("INFO"))
		_, _ = io.ReadFull(conn, greeting)
		if greeted := string(greeting) == "INFO"; greeted != c.greeted {
			s.Errorf("%s got %q", name, greeting)
		}
		_ = conn.Close()
	}
}

func preferTheSidecar(s site) {
	plain := s.start("a", s.addPod("a"))
	s.await("the only replica to stand", plain.standing.Load)
	withPlugin := s.start("b", s.addPod("b", corev1.Container{Name: "plugin", Image: "plugin"}))
	s.await("only the other to stand", func() bool { return withPlugin.standing.Load() && !plain.standing.Load() })
	withPlugin.stop()
	s.await("the survivor to stand", plain.standing.Load)
}

func spareTheLeader(s site) {
	a := s.start("a", s.addPod("a"))
	s.addPod("b")
	s.await("the other pod", func() bool { return a.pod("b") != nil && kube.PodIsReady(a.pod("b")) })
	lease := &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: election.LeaseName},
		Client:    s.client.CoordinationV1(),
	}
	// The renewal is ahead, so that a slow machine does not make it old.
	record := resourcelock.LeaderElectionRecord{
		HolderIdentity: "b_1", LeaseDurationSeconds: 15, RenewTime: metav1.NewTime(time.Now().Add(time.Minute)),
	}
	check.NoError(s, lease.Create(s.Context(), record))
	if a.markDead(s.Context(), "b") {
		s.Error("a leader that renews its Lease was marked as dead")
	}
	record.RenewTime = metav1.NewTime(time.Now().Add(-7 * time.Second))
	check.NoError(s, lease.Update(s.Context(), record))
	if !a.markDead(s.Context(), "b") {
		s.Error("a leader that has stopped renewing was spared")
	}
	s.await("the pod to be not ready", func() bool { return !kube.PodIsReady(a.pod("b")) })
}
