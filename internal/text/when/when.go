// Package when reads times as people type them, and prints them with their zone.
package when

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Format gives the time in the local zone. [Parse] reads it back.
func Format(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05.000 MST") }

// Span is the moments that a text stands for: 03:12 is a whole minute. Both ends are in it.
type Span struct {
	First, Last time.Time
	// Daily means that the text gave no day.
	Daily bool
}

var (
	ago      = regexp.MustCompile(`^-?(?:(\d{1,4})D)?((?:[\d.]+(?:H|MS|M|S))*)(?: AGO)?$`)
	calendar = regexp.MustCompile(`^(\d{4}-\d\d-\d\d|TODAY|YESTERDAY)?(?:[T ]?(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)(?: ?([AP]M)\b)?)? ?(\S*)$`)
)

// Parse reads a time in the zone of now, unless the text names another. A time
// with no day is the last such time, and a duration is that long before now.
func Parse(text string, now time.Time) (Span, error) {
	typed := strings.Join(strings.Fields(text), " ")
	upper := strings.ToUpper(typed)
	if upper == "NOW" {
		return Span{First: now, Last: now}, nil
	}
	if m := ago.FindStringSubmatch(upper); m != nil && m[1]+m[2] != "" {
		days, _ := strconv.Atoi(m[1])
		if d, err := time.ParseDuration("0s" + strings.ToLower(m[2])); err == nil {
			t := now.AddDate(0, 0, -days).Add(-d)
			return Span{First: t, Last: t}, nil
		}
	}
	if m := calendar.FindStringSubmatch(upper); m != nil && m[1]+m[2] != "" && len(upper) == len(typed) {
		if span, ok := onCalendar(m[1], m[2], m[3], typed[len(typed)-len(m[4]):], now); ok {
			return span, nil
		}
	}
	return Span{}, fmt.Errorf(`%q is not a time: give one such as 2h, 03:12, "yesterday 03:12 UTC" or 2026-03-01T03:12:00+01:00`, text)
}

func onCalendar(day, clock, half, zone string, now time.Time) (span Span, ok bool) {
	location, named := locate(zone)
	if !named {
		location = now.Location()
	}
	now = now.In(location)
	span.Daily = day == ""
	switch day {
	case "", "TODAY":
		day = now.Format(time.DateOnly)
	case "YESTERDAY":
		day = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	layout, length := clockLayout(clock, half)
	if zone != "" && !named {
		// An abbreviation is known only if it is local. It tells apart the two passes of a repeated hour.
		layout, half = layout+" MST", half+" "+strings.ToUpper(zone)
	}
	first, err := time.ParseInLocation(time.DateOnly+" "+layout, day+" "+clock+half, location)
	if err != nil || first.Location() != location {
		return span, false
	}
	if span.Daily && first.After(now) {
		first = first.AddDate(0, 0, -1)
	}
	span.First, span.Last = first, first.Add(length-1)
	if clock == "" {
		span.Last = first.AddDate(0, 0, 1).Add(-1)
	}
	return span, true
}

func clockLayout(clock, half string) (layout string, length time.Duration) {
	if clock == "" {
		return "", 0
	}
	layout, length = "15:04", time.Minute
	if strings.Count(clock, ":") == 2 {
		layout, length = "15:04:05", time.Second
	}
	if i := strings.IndexAny(clock, ".,"); i >= 0 {
		for range clock[i+1:] {
			length = max(length/10, 1)
		}
	}
	if half != "" {
		layout = "3" + layout[2:] + "PM"
	}
	return layout, length
}

// locate knows UTC, offsets and names such as Europe/Paris.
func locate(zone string) (*time.Location, bool) {
	if strings.EqualFold(zone, "UTC") || strings.EqualFold(zone, "Z") {
		return time.UTC, true
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, zone); err == nil {
			_, offset := t.Zone()
			return time.FixedZone(zone, offset), true
		}
	}
	location, err := time.LoadLocation(zone)
	return location, err == nil && strings.Contains(zone, "/")
}
