// Package when reads times as people type them, and prints them with their zone.
package when

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Format gives the time in the local zone. [Parse] reads it back.
func Format(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05.000 MST") }

// Span is the range of time that a text stands for: 03:12 is a whole minute. It includes both ends.
type Span struct {
	First, Last time.Time
	// Daily means that the text gave no day.
	Daily bool
}

// Parse reads a time in the zone of now, unless the text names another. A time
// with no day is the last such time, and a duration is that long before now.
func Parse(text string, now time.Time) (Span, error) {
	typed := strings.Join(strings.Fields(text), " ")
	if t, ok := parseRelative(strings.ToLower(typed), now); ok {
		return Span{First: t, Last: t}, nil
	}
	typed, zone := cutZone(typed, now.Location())
	if span, ok := parseAbsolute(strings.ToUpper(typed), now.In(zone)); ok {
		return span, nil
	}
	const examples = `2h, 03:12, "yesterday 03:12 UTC" or 2026-03-01T03:12:00+01:00`
	return Span{}, fmt.Errorf("%q is not a time: give one such as %s", text, examples)
}

// parseRelative reads "now", or a duration that may start with a number of days.
func parseRelative(text string, now time.Time) (time.Time, bool) {
	if text == "now" {
		return now, true
	}
	text = strings.TrimSuffix(strings.TrimPrefix(text, "-"), " ago")
	if count, rest, hasDays := strings.Cut(text, "d"); hasDays {
		days, err := strconv.ParseUint(count, 10, 16)
		if err != nil {
			return now, false
		}
		now, text = now.AddDate(0, 0, -int(days)), "0s"+rest
	}
	duration, err := time.ParseDuration(text)
	return now.Add(-duration), err == nil && duration >= 0
}

// clocks has the layout of each form of the time of day, and how long a time in that form lasts.
var clocks = map[string]time.Duration{
	"15:04": time.Minute, "3:04PM": time.Minute, "3:04 PM": time.Minute,
	"15:04:05": time.Second, "3:04:05PM": time.Second, "3:04:05 PM": time.Second,
}

// parseAbsolute reads a day, a time of day, or both, in the zone of now.
func parseAbsolute(text string, now time.Time) (Span, bool) {
	day, clock, hasDay := cutDay(text, now)
	if clock == "" {
		first, err := time.ParseInLocation(time.DateOnly, day, now.Location())
		return Span{First: first, Last: first.AddDate(0, 0, 1).Add(-1)}, hasDay && err == nil
	}
	for layout, length := range clocks {
		// An abbreviation such as CEST tells apart the two occurrences of a repeated hour. It must be local.
		for _, abbreviation := range []string{"", " MST"} {
			first, err := time.ParseInLocation(time.DateOnly+" "+layout+abbreviation, day+" "+clock, now.Location())
			if err != nil || first.Location() != now.Location() {
				continue
			}
			if !hasDay && first.After(now) {
				first = first.AddDate(0, 0, -1)
			}
			return Span{First: first, Last: first.Add(precision(clock, length) - 1), Daily: !hasDay}, true
		}
	}
	return Span{}, false
}

// cutDay returns today's date if the text names no day.
func cutDay(text string, now time.Time) (day, clock string, found bool) {
	switch word, rest, _ := strings.Cut(text, " "); {
	case word == "TODAY":
		return now.Format(time.DateOnly), rest, true
	case word == "YESTERDAY":
		return now.AddDate(0, 0, -1).Format(time.DateOnly), rest, true
	case !strings.Contains(word, "-"):
		return now.Format(time.DateOnly), text, false
	case strings.Contains(word, "T"):
		return strings.Cut(text, "T")
	default:
		return word, rest, true
	}
}

// precision divides the length by ten for each digit of a fraction of a second.
func precision(clock string, length time.Duration) time.Duration {
	if i := strings.IndexAny(clock, ".,"); i >= 0 {
		fraction := clock[i+1:]
		for range len(fraction) - len(strings.TrimLeft(fraction, "0123456789")) {
			length = max(length/10, 1)
		}
	}
	return length
}

// cutZone removes a zone that is the last word, or that follows the time directly as in 03:12Z.
func cutZone(text string, local *time.Location) (string, *time.Location) {
	for _, start := range []int{strings.LastIndex(text, " ") + 1, strings.LastIndexAny(text, "Zz+-")} {
		// In a date alone, the last dash does not start an offset.
		if start <= 0 || !strings.ContainsAny(text[:start], ": ") {
			continue
		}
		if zone, ok := parseZone(text[start:]); ok {
			return strings.TrimSpace(text[:start]), zone
		}
	}
	return text, local
}

// parseZone reads UTC, an offset, or a name such as Europe/Paris.
func parseZone(zone string) (*time.Location, bool) {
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
