package timeline

import (
	_ "embed"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html"

	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/internal/text/when"
)

//go:embed page.html
var emptyPage string

// Write gives HTML that loads nothing else. It is built as a tree, so no text can become markup.
func (p *Page) Write(w io.Writer) error {
	document, err := html.Parse(strings.NewReader(emptyPage))
	if err != nil {
		return err
	}
	byID := map[string]element{}
	for node := range document.Descendants() {
		for _, attribute := range node.Attr {
			if attribute.Key == "id" {
				byID[attribute.Val] = element{node}
			}
		}
	}

	byID["title"].say(when.Format(p.Start))
	byID["scope"].say(when.Format(p.Start) + " to " + when.Format(p.End) + " · " + p.Summary())
	for _, tick := range p.Ticks {
		byID["ticks"].add("small").at(tick.Left).say(tick.Label)
		byID["grid"].add("i").at(tick.Left)
	}
	for _, gap := range p.Gaps {
		byID["grid"].add("i").set("class", "gap").at(gap.Left)
	}
	for _, bar := range p.GapBars {
		byID["grid"].add("i").set("class", "period").across(bar)
	}
	if len(p.Gaps) > 0 {
		addEvents(byID["chart"], p.Gaps)
	}
	for _, set := range p.Sets {
		section := byID["chart"].add("section")
		section.add("h2").say(set.Registrar + " / " + set.Set + " ").add("small").say("at " + set.Balancer)
		if len(set.Reloads) > 0 {
			addLane(section, pageLane{Node: "reloads", Marks: set.Reloads})
		}
		for _, lane := range set.Lanes {
			addLane(section, lane)
		}
	}
	return html.Render(w, document)
}

func addLane(section element, lane pageLane) {
	details := section.add("details")
	if lane.Written {
		details.set("data-written", "")
	}
	if lane.Failed {
		details.set("data-failed", "")
	}
	row := details.add("summary").set("class", "row")
	name := row.add("div").set("class", "name")
	name.add("span").set("title", lane.Node).say(lane.Node)
	name.say(" ").add("small").say(lane.Address)

	track := row.add("div").set("class", "track")
	for _, bar := range lane.Bars {
		title := string(bar.State)
		if !bar.From.IsZero() {
			title += " since " + when.Format(bar.From)
		}
		track.add("i").set("class", string(bar.State)).across(bar).set("title", title)
	}
	for _, m := range lane.Marks {
		if m.Kind != decidedMark && m.Kind != confirmedMark {
			track.add("i").set("class", string(m.Kind)).at(m.Left).set("title", when.Format(m.At)+" "+m.Text)
		}
	}
	addEvents(details, lane.Marks)
}

func addEvents(parent element, marks []pageMark) {
	list := parent.add("ol")
	for _, m := range marks {
		line := list.add("li").set("class", string(m.Kind))
		line.add("small").say(when.Format(m.At))
		line.add("b").say(string(m.Kind))
		line.say(m.Text)
	}
	if len(marks) == 0 {
		list.add("li").say("The log has no event for it in this time.")
	}
}

type element struct{ *html.Node }

// add returns a new last child.
func (e element) add(tag string) element {
	child := &html.Node{Type: html.ElementNode, Data: tag}
	e.AppendChild(child)
	return element{child}
}

func (e element) set(attribute, value string) element {
	e.Attr = append(e.Attr, html.Attribute{Key: attribute, Val: text.Clean(value)})
	return e
}

func (e element) at(left float64) element { return e.set("style", fmt.Sprintf("left:%g%%", left)) }

func (e element) across(bar pageBar) element {
	return e.set("style", fmt.Sprintf("left:%g%%;width:%g%%", bar.Left, bar.Width))
}

func (e element) say(words string) element {
	e.AppendChild(&html.Node{Type: html.TextNode, Data: text.Clean(words)})
	return e
}
