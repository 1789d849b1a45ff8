package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash/fnv"

	"github.com/lbreg/lbreg/event"
)

// shardSize keeps an ordinary shard within one NATS message.
const shardSize = 128

// Shard is a part of a snapshot's nodes or of its pods, and is stored as one message.
// A change of one of them rewrites one shard, so its cost does not grow with the cluster.
type Shard struct {
	// Hash is that of the encoded shard.
	Hash  string
	Nodes []*event.Node
	// Pods is empty in a shard of nodes.
	Pods []*event.Pod
}

// Split returns at least one shard of nodes, and then the shards of pods. They have no Hash yet.
func (s *Snapshot) Split() (shards []Shard) {
	for _, nodes := range split(s.Nodes, func(n *event.Node) string { return n.Name }) {
		shards = append(shards, Shard{Nodes: nodes})
	}
	for _, pods := range split(s.Pods, func(p *event.Pod) string { return p.Name }) {
		if len(pods) > 0 {
			shards = append(shards, Shard{Pods: pods})
		}
	}
	return shards
}

// split assigns items to parts by a hash of their names, keeping their order.
func split[T any](items []T, name func(T) string) [][]T {
	count := 1
	for count*shardSize < len(items) {
		count *= 2
	}
	parts := make([][]T, count)
	for _, item := range items {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(name(item)))
		i := int(hash.Sum32()>>8) % count
		parts[i] = append(parts[i], item)
	}
	return parts
}

// Join returns the snapshot that the shards make up.
func Join(head Head, shards []Shard) *Snapshot {
	s := &Snapshot{Head: head, Shards: shards}
	for _, shard := range shards {
		s.Nodes, s.Pods = append(s.Nodes, shard.Nodes...), append(s.Pods, shard.Pods...)
	}
	SortNodes(s.Nodes)
	SortPods(s.Pods)
	return s
}

// Encode returns the shard's bytes. The same content always gives the same bytes.
func (s Shard) Encode() ([]byte, error) {
	if len(s.Pods) > 0 {
		return json.Marshal(s.Pods)
	}
	return json.Marshal(s.Nodes)
}

// Hash names content.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
