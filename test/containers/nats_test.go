package containers

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// startNATS creates three servers with empty storage, under the names that their Services give them.
func (s *site) startNATS() error {
	s.nats = nil
	for i := range 3 {
		name := fmt.Sprint("lbreg-nats-", i)
		p, err := s.newPod(s.shipped.nats, podOptions{
			name: name, aliases: []string{"lbreg-nats", name + ".lbreg-nats-peers"}, ready: ":8222/healthz",
			env:     []string{"SERVER_NAME=" + name},
			volumes: map[string]map[string][]byte{"/etc/nats": s.shipped.natsConfig},
		})
		if err != nil {
			return err
		}
		s.nats = append(s.nats, p)
	}
	return together((*pod).start, s.nats...)
}

// monitor reads a page of a NATS server's monitoring port.
func monitor[T any](p *pod, path string) (page T, err error) {
	if p.address() == "" {
		return page, fmt.Errorf("%s is away", p.name)
	}
	body, err := install.Get(p.url(":8222" + path))
	if err != nil {
		return page, err
	}
	return page, json.Unmarshal([]byte(body), &page)
}

// streamLeader waits for a server to lead the stream, which must have three replicas.
func (s *site) streamLeader(name string) (leader *pod, stream server.StreamDetail, err error) {
	err = check.Poll(background, "a leader of "+name, func() error {
		for _, leader = range s.nats {
			info, _ := monitor[server.JSInfo](leader, "/jsz?streams=true")
			for _, account := range info.AccountDetails {
				for _, stream = range account.Streams {
					if stream.Name == name && stream.Cluster.Leader == leader.name &&
						len(stream.Cluster.Replicas) == 2 {
						return nil
					}
				}
			}
		}
		return errors.New("no server says that it leads two others")
	})
	return leader, stream, err
}

// serverOf waits for a pod to be connected to NATS, and returns its server.
func (s *site) serverOf(client *pod) (found *pod, err error) {
	err = check.Poll(background, client.name+" to be connected", func() error {
		for _, found = range s.nats {
			page, _ := monitor[server.Connz](found, "/connz")
			for _, conn := range page.Conns {
				if conn.IP == client.address() {
					return nil
				}
			}
		}
		return errors.New("no server has it")
	})
	return found, err
}
