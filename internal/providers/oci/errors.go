package oci

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

func errorf(code provider.Code, format string, args ...any) *provider.Error {
	return &provider.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// explain turns the failure of a call into a message and a code. resource is the
// balancer's type in IAM policies.
func explain(err error, action, resource string) *provider.Error {
	if known, ok := errors.AsType[*provider.Error](err); ok {
		return known
	}
	var answer common.ServiceError
	if !errors.As(err, &answer) {
		if transport, ok := errors.AsType[*url.Error](err); ok {
			err = transport.Err
		}
		return errorf(provider.Unavailable, "%s: no clear answer from OCI: %s", action, sanitize(err.Error()))
	}

	code, fix := classify(answer, resource)
	e := errorf(code, "%s: OCI answered %d %s: %s", action, answer.GetHTTPStatusCode(),
		sanitize(answer.GetCode()), sanitize(answer.GetMessage()))
	if fix != "" {
		e.Message += "; " + fix
	}
	e.RequestID = answer.GetOpcRequestID()
	return e
}

func classify(answer common.ServiceError, resource string) (code provider.Code, fix string) {
	policy := fmt.Sprintf(`an IAM policy lets this identity "use %s" in the balancer's compartment`, resource)
	switch status := answer.GetHTTPStatusCode(); {
	case status == http.StatusUnauthorized:
		return provider.Unauthenticated,
			"check the tenancy, the user, that the key is among the user's API keys, and that the clock is right"
	case status == http.StatusForbidden:
		return provider.Unauthenticated, "check that " + policy
	case status == http.StatusNotFound && strings.Contains(strings.ToLower(answer.GetMessage()), "vnic"):
		return provider.Refused,
			"check that each backend's instance still exists, and that this identity may read its VNIC"
	case status == http.StatusNotFound:
		return provider.NotFound, "check the OCID, the region, and that " + policy
	case status == http.StatusBadRequest, answer.GetCode() == "NotAuthorizedOrResourceAlreadyExists":
		return provider.Refused, ""
	case status == http.StatusConflict, status == http.StatusPreconditionFailed:
		return provider.Conflict, ""
	case status == http.StatusTooManyRequests:
		return provider.Throttled, ""
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return provider.Unavailable, ""
	default:
		return provider.Failed, ""
	}
}

// workError is one reason that a work request gives for failing.
type workError struct{ code, message string }

// contentCodes match the codes that mean the write's content was wrong. A Load Balancer
// has only BAD_INPUT; a Network Load Balancer's are not documented.
var contentCodes = regexp.MustCompile(
	`(?i)bad_?input|(invalid|missing)_?parameter|not_?found|limit_?exceeded|already_?exists`)

// workFailure gives the work request's id as the request id, since Oracle support asks for that.
func workFailure(workID string, reasons []workError) *provider.Error {
	e := &provider.Error{Code: provider.Failed, Message: "OCI accepted the write, then failed it", RequestID: workID}
	var messages []string
	for _, reason := range reasons {
		messages = append(messages, reason.code+": "+reason.message)
		if contentCodes.MatchString(reason.code) {
			e.Code = provider.Refused
		}
	}
	if len(messages) > 0 {
		e.Message += ": " + sanitize(strings.Join(messages, "; "))
	}
	return e
}

const maxQuote = 400

var jwtPattern = regexp.MustCompile(`eyJ[\w=-]*\.[\w.=-]+`)

// sanitize makes text from OCI safe for a status: one short line, with no token in it.
func sanitize(message string) string {
	line := strings.Join(strings.Fields(jwtPattern.ReplaceAllString(message, "[token]")), " ")
	return text.Truncate(strings.TrimSuffix(line, "."), maxQuote)
}
