package cluster

import (
	"context"
	"path/filepath"

	"github.com/lbreg/lbreg/test/sandbox"
)

// NATSImage names the nats-server that go.mod names.
const NATSImage = "test.invalid/nats:1"

// BuildNATS returns the path of an archive of [NATSImage].
func BuildNATS(ctx context.Context) (string, error) {
	program, err := sandbox.Build(ctx, "github.com/nats-io/nats-server/v2")
	if err != nil {
		return "", err
	}
	archive := filepath.Join(filepath.Dir(program), "nats.tar")
	return archive, writeImage(NATSImage, program, archive)
}
