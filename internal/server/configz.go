package server

import (
	"encoding/json"
	"regexp"
	"strings"
)

// userinfo finds the credentials in a URL, or in each of a list.
var userinfo = regexp.MustCompile(`([a-z]+://)?[^,]*@`)

// configz returns the settings by their variables' names, with no secret in them.
func (s Settings) configz(components string) json.RawMessage {
	if s.NatsPassword != "" {
		s.NatsPassword = "REDACTED"
	}
	// The other URLs are refused if they have a password.
	s.NatsUrl = userinfo.ReplaceAllString(s.NatsUrl, "${1}REDACTED@")
	s.OciEndpoint = userinfo.ReplaceAllString(s.OciEndpoint, "${1}REDACTED@")
	page, _ := json.MarshalIndent(struct { // strings and numbers always marshal
		Settings
		Resync        string `json:"LBREG_RESYNC"`
		HistoryMaxAge string `json:"LBREG_HISTORY_MAX_AGE"`
		PluginUrls    string `json:"LBREG_PLUGIN_URLS"`
		Components    string `json:"--components,omitempty"`
	}{s, s.Resync.String(), s.HistoryMaxAge.String(), strings.Join(s.PluginUrls, ","), components}, "", "  ")
	return page
}
