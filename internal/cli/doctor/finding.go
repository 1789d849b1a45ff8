package doctor

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Result is how a check ended.
type Result string

// The results.
const (
	OK Result = "ok"
	// Warning means that lbreg works, with a risk.
	Warning Result = "warning"
	Failed  Result = "failed"
	// Unknown means that the check could not be made.
	Unknown Result = "unknown"
)

// Finding is one thing that a check saw.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	// Fix is set unless the result is [OK]. For [Unknown] it says how to make the check.
	Fix string `json:"fix,omitempty"`
}

func (f *Finding) fix(format string, args ...any) { f.Fix = fmt.Sprintf(format, args...) }

// report collects the findings of one check.
type report struct {
	check    string
	findings []*Finding
}

func (r *report) add(result Result, format string, args ...any) *Finding {
	f := &Finding{Check: r.check, Result: result, Message: fmt.Sprintf(format, args...)}
	r.findings = append(r.findings, f)
	return f
}

func (r *report) ok(format string, args ...any)            { r.add(OK, format, args...) }
func (r *report) warn(format string, args ...any) *Finding { return r.add(Warning, format, args...) }
func (r *report) fail(format string, args ...any) *Finding { return r.add(Failed, format, args...) }

// unknown comes with a fix that suits most causes.
func (r *report) unknown(what string, cause error) *Finding {
	f := r.add(Unknown, "%s could not be checked: %v", what, cause)
	switch {
	case apierrors.IsForbidden(cause):
		f.fix("run lbreg doctor as someone who has that permission")
	case errors.Is(cause, errOutside):
		f.fix("read the log of lbreg run, which reports this at its start")
	default:
		f.fix("remove that cause, and run lbreg doctor again")
	}
	return f
}
