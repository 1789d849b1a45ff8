package embedded

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/volume"
)

func TestAFullVolumeStopsOnlyTheHistory(t *testing.T) {
	t.Parallel()
	disk := volume.New(t, 32<<20)
	dir := filepath.Join(disk, "data")
	whileFull := func(s *site) {
		t.Helper()
		if s.log("while full", 64<<10) == nil {
			t.Error("an event was logged on a full volume")
		}
		check.NoError(t, errors.Join(s.control(), s.server.Check(t.Context())))
		natstest.Connect(t, s.url)
	}

	t.Log("the first start")
	free := volume.Fill(t, disk)
	s := start(t, dir)
	whileFull(s)
	free()
	s.awaitLogged("first")
	if room := must(s.server.Room()); room > 16<<20 {
		t.Errorf("the history may take %d bytes, over half of the volume", room)
	}

	t.Log("while it runs, and at a later start")
	free = volume.Fill(t, disk)
	whileFull(s)
	s.stop()
	s = start(t, dir)
	whileFull(s)
	s.expectLog("first")
	free()
	s.awaitLogged("second")
	s.expectLog("first", "second")
}
