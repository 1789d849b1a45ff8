package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash/fnv"

	"github.com/lbreg/lbreg/event"
)

// nodesPerShard keeps an ordinary shard within one NATS message.
const nodesPerShard = 128

// Shard is a part of a snapshot's nodes that is stored as one message. A change
// of one node rewrites one shard, so its cost does not grow with the cluster.
type Shard struct {
	// Hash is that of the encoded nodes.
	Hash  string
	Nodes []*event.Node
}

// Split assigns nodes to shards by a hash of their names, keeping their order.
func Split(nodes []*event.Node) [][]*event.Node {
	count := 1
	for count*nodesPerShard < len(nodes) {
		count *= 2
	}
	parts := make([][]*event.Node, count)
	for _, node := range nodes {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(node.Name))
		i := int(hash.Sum32()>>8) % count
		parts[i] = append(parts[i], node)
	}
	return parts
}

// Join returns the snapshot that the shards make up.
func Join(head Head, shards []Shard) *Snapshot {
	s := &Snapshot{Head: head, Shards: shards}
	for _, shard := range shards {
		s.Nodes = append(s.Nodes, shard.Nodes...)
	}
	SortNodes(s.Nodes)
	return s
}

// EncodeNodes returns a shard's bytes. The same nodes always give the same bytes.
func EncodeNodes(nodes []*event.Node) ([]byte, error) { return json.Marshal(nodes) }

// Hash names content.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
