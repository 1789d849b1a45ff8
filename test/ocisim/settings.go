package ocisim

import (
	"encoding/json"
	"fmt"
	"maps"
)

// settings is all of a set but its name and backends. It is kept as untyped
// JSON so that it can hold a field that no client knows of.
type settings map[string]any

// defaults is what a PUT falls back to for the fields that it omits.
var defaults = map[product]settings{
	lb: parseSettings(`{
		"healthChecker": {"port": 0, "returnCode": 200, "responseBodyRegex": ".*",
			"retries": 3, "timeoutInMillis": 3000, "intervalInMillis": 10000}}`),
	nlb: parseSettings(`{
		"policy": "FIVE_TUPLE", "ipVersion": "IPV4", "isPreserveSource": true,
		"isFailOpen": false, "isInstantFailoverTcpResetEnabled": true,
		"healthChecker": {"protocol": "TCP", "port": 0,
			"retries": 3, "timeoutInMillis": 3000, "intervalInMillis": 10000}}`),
}

func newSettings(p product, opts SetOptions) settings {
	checker := fmt.Sprintf(`{"healthChecker": {"protocol": "TCP", "port": %d}}`, opts.HealthPort)
	s := defaults[p].with(parseSettings(checker))
	switch p {
	case lb:
		s["policy"] = "ROUND_ROBIN"
	case nlb:
		s["isPreserveSource"] = opts.PreserveSource
		if opts.IPv6 {
			s["ipVersion"] = "IPV6"
		}
	}
	if opts.Settings != "" {
		s = s.with(parseSettings(opts.Settings))
	}
	return s
}

func parseSettings(text string) settings {
	var s settings
	err := json.Unmarshal([]byte(text), &s)
	return must(s, err)
}

// with returns a copy of s with over laid on it, at every depth. A null counts as absent.
func (s settings) with(over settings) settings {
	out := settings{}
	maps.Copy(out, s)
	for key, value := range over {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			under, _ := out[key].(map[string]any)
			out[key] = map[string]any(settings(under).with(value))
		default:
			out[key] = value
		}
	}
	return out
}
