package history_test

import (
	"flag"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/timeline"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

var pages = flag.String("pages", "", "save the timelines in this folder")

const hostile = "</li></script><img src=x onerror=\"document.title='owned'\">\x1b[2J\r\u202e"

var controls = []string{"\x1b", "\r", "\u202e"}

// eventful has a drain, a failed write, drift and a deletion, among the given number of backends.
func eventful(t *testing.T, nodes int, failure string) *world {
	w := newWorld(t, bus.Storage{}, nodes-1)
	w.sync()
	w.pass(90 * time.Second)
	w.add()
	for range 2 {
		w.decide()(&provider.Error{Code: provider.Failed, Message: failure})
		w.pass(10 * time.Second)
	}
	w.sync()
	w.pass(time.Minute)
	for i := 1; i < nodes; i += 9 {
		w.taint(nodeName(i))
	}
	w.sync()
	w.pass(time.Minute)
	w.sync()
	w.pass(40 * time.Second)
	w.set.Backends = w.set.Backends[1:]
	w.sync()
	w.pass(50 * time.Second)
	w.changed(event.NodeDeleted, "worker-3", nil)
	w.sync()
	return w
}

// inChromium opens the page, and returns what the script evaluates to there.
func inChromium(t *testing.T, page, script string) string {
	t.Helper()
	browser := check.Program(t, "chromium", "chromium")
	dir := t.TempDir()
	path := filepath.Join(dir, "page.html")
	probe := "<script>document.documentElement.dataset.result = (() => {" + script + "})()</script>"
	check.NoError(t, os.WriteFile(path, []byte(page+probe), 0o600))
	// CI runs as root, where Chromium has no sandbox. No name resolves, so it calls nobody.
	dom, err := exec.CommandContext(t.Context(), browser, "--headless", "--no-sandbox", "--disable-gpu",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--user-data-dir="+dir, "--window-size=1280,800", "--dump-dom", "file://"+path).Output()
	check.NoError(t, err)
	result := regexp.MustCompile(`<html [^>]*data-result="([^"]*)"`).FindSubmatch(dom)
	if result == nil {
		t.Fatalf("the script gave nothing: %.500s", dom)
	}
	return html.UnescapeString(string(result[1]))
}

func TestTheTimelineIsLegibleInChromium(t *testing.T) {
	check.Integration(t)
	t.Parallel()
	for _, nodes := range []int{5, 500} {
		page := eventful(t, nodes, "The service had a fault.").expect(t, 0, "timeline -o -")
		if *pages != "" {
			check.NoError(t, os.WriteFile(filepath.Join(*pages, fmt.Sprint(nodes, ".html")), []byte(page), 0o600))
		}
		got := inChromium(t, page, `
			const all = s => [...document.querySelectorAll(s)], box = e => e.getBoundingClientRect();
			const shown = () => all("details").filter(d => d.offsetHeight > 0), main = all("main")[0];
			const names = s => all("details:has(" + s + ")").slice(0, 1)
				.map(d => d.querySelector(".name span").textContent);
			const drained = all("details")[1];
			const [serving, draining] = [".in", ".draining"].map(s => box(drained.querySelector(s)));
			const taint = box([...drained.querySelectorAll("i.cause")].pop());
			const facts = [
				shown().length, shown().every(d => d.offsetHeight >= 16),
				all(".name span").every(e => e.scrollWidth <= e.clientWidth),
				main.scrollWidth <= main.clientWidth,
				Math.abs(serving.right - draining.left) < 1 && taint.left < draining.left,
				names("i.draining"), names("i.drift"), names("i.failed"),
			];
			main.scrollTop = 1e6;
			facts.push(box(document.getElementById("axis")).top - box(main).top < 2);
			document.getElementById("failed").click();
			facts.push(shown().length);
			document.getElementById("failed").click();
			const search = document.getElementById("find");
			search.value = "nodegone";
			search.dispatchEvent(new Event("input"));
			shown()[0].querySelector("summary").click();
			return [...facts, shown().length, shown()[0].innerText.includes("node worker-3: deleted")].join(" ");`)
		want := fmt.Sprintf("%d true true true true worker-1 worker-0 %s true 1 1 true", nodes, nodeName(nodes-1))
		if got != want {
			t.Errorf("with %d backends the page shows %q, want %q", nodes, got, want)
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	w := eventful(t, 5, hostile)
	w.edit("worker-2", func(n *event.Node) { n.Labels, n.Excluded = map[string]string{"team": hostile}, true })
	w.sync()
	for _, command := range []string{"events", "why worker-2", "why worker-4"} {
		lacks(t, w.expect(t, 0, command, `<img src=x.*\\x1b\[2J\\r\\u202e`), controls...)
	}
	page := w.expect(t, 0, "timeline -o -")
	lacks(t, page, controls...)
	got := inChromium(t, page, `return [
		document.images.length, document.scripts.length,
		[...document.querySelectorAll("li")].filter(li => li.textContent.includes("<img src=x")).length,
	].join(" ")`)
	if want := "0 2 3"; got != want {
		t.Errorf("got %q images, scripts and mentions, want %q", got, want)
	}
}

func TestATimelineOfARangeStartsWithTheEarlierStates(t *testing.T) {
	t.Parallel()
	w := eventful(t, 5, "fault")
	page := filepath.Join(t.TempDir(), "page.html")
	w.expect(t, 0, "timeline --since 2026-03-01T03:05Z -o "+page, "4 backends, 2 with writes, 0 with failed writes")

	// Backends whose additions have aged out are known from the first input that is left.
	check.NoError(t, w.stream(t, bus.EventStream).Purge(t.Context(), jetstream.WithPurgeKeep(3)))
	w.expect(t, 0, "timeline -o "+page, "4 backends, 1 with writes")

	export := fileOf(t, w.expect(t, 0, "events -o json"))
	source("--file="+export).expect(t, 1, "timeline -o "+export, "would replace the export")
	if content, _ := os.ReadFile(page); !strings.Contains(string(content), "aged out") {
		t.Error("the page does not say that the log's head is missing")
	}
}

func TestATimelineOfAQuietHourShowsTheHour(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	since, now := w.now.Add(time.Hour), w.now.Add(2*time.Hour)
	page, err := timeline.Draw(t.Context(), history.Live{Bus: w.Bus}, history.Filter{Since: since}, now)
	check.NoError(t, err)
	if !page.Start.Equal(since) || !page.End.Equal(now) {
		t.Errorf("it runs from %s to %s, want %s to %s", page.Start, page.End, since, now)
	}
}
