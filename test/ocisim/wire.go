package ocisim

import (
	"encoding/json"
	"maps"
	"time"
)

// lbBackend and nlbBackend are a Backend under each API's names.
type lbBackend struct {
	Name           string `json:"name"`
	Address        string `json:"ipAddress"`
	Port           int    `json:"port"`
	TargetID       string `json:"-"`
	Weight         int    `json:"weight"`
	MaxConnections int    `json:"maxConnections,omitempty"`
	Drain          bool   `json:"drain"`
	Backup         bool   `json:"backup"`
	Offline        bool   `json:"offline"`
}

type nlbBackend struct {
	Name           string `json:"name"`
	Address        string `json:"ipAddress,omitempty"`
	Port           int    `json:"port"`
	TargetID       string `json:"targetId,omitempty"`
	Weight         int    `json:"weight"`
	MaxConnections int    `json:"-"`
	Drain          bool   `json:"isDrain"`
	Backup         bool   `json:"isBackup"`
	Offline        bool   `json:"isOffline"`
}

func decodeBackend(p product, raw json.RawMessage) (Backend, error) {
	b := Backend{Weight: 1}
	var err error
	if p == lb {
		err = json.Unmarshal(raw, (*lbBackend)(&b))
	} else {
		err = json.Unmarshal(raw, (*nlbBackend)(&b))
	}
	if p == lb || b.Name == "" {
		b.Name = b.Endpoint()
	}
	return b, err
}

// setBody is a set as a GET shows it.
type setBody struct {
	product product
	set     set
}

func (s setBody) MarshalJSON() ([]byte, error) {
	backends := make([]any, len(s.set.backends))
	for i, b := range s.set.backends {
		if s.product == lb {
			backends[i] = lbBackend(b)
		} else {
			backends[i] = nlbBackend(b)
		}
	}
	body := maps.Clone(s.set.settings)
	body["name"], body["backends"] = s.set.name, backends
	return json.Marshal(body)
}

type balancerBody struct {
	ID            string                  `json:"id"`
	CompartmentID string                  `json:"compartmentId"`
	State         string                  `json:"lifecycleState"`
	Created       time.Time               `json:"timeCreated"`
	Updated       time.Time               `json:"timeUpdated,omitzero"`
	Listeners     map[string]listenerBody `json:"listeners"`
	Sets          map[string]setBody      `json:"backendSets"`
}

type listenerBody struct {
	Name       string `json:"name"`
	DefaultSet string `json:"defaultBackendSetName"`
	Protocol   string `json:"protocol"`
}

type setHealthBody struct {
	Status   Health   `json:"status"`
	Total    int      `json:"totalBackendCount"`
	Warning  []string `json:"warningStateBackendNames"`
	Critical []string `json:"criticalStateBackendNames"`
	Unknown  []string `json:"unknownStateBackendNames"`
}

type backendHealthBody struct {
	Status  Health      `json:"status"`
	Results []checkBody `json:"healthCheckResults"`
}

type checkBody struct {
	Status string    `json:"healthCheckStatus"`
	Time   time.Time `json:"timestamp"`
}

type workBody struct {
	ID            string    `json:"id"`
	CompartmentID string    `json:"compartmentId"`
	Accepted      time.Time `json:"timeAccepted"`
	Finished      time.Time `json:"timeFinished,omitzero"`
}

type lbWorkBody struct {
	workBody
	Balancer string        `json:"loadBalancerId"`
	Type     string        `json:"type"`
	State    string        `json:"lifecycleState"`
	Errors   []lbWorkError `json:"errorDetails"`
}

type lbWorkError struct {
	Code    string `json:"errorCode"`
	Message string `json:"message"`
}

type nlbWorkBody struct {
	workBody
	Type  string `json:"operationType"`
	State string `json:"status"`
}

type nlbWorkErrors struct {
	Items []errorBody `json:"items"`
}

type errorBody struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}
