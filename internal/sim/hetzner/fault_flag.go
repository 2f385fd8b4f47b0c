package hetzner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// FaultSyntax describes what ParseFault accepts, for a flag's help.
const FaultSyntax = `error:code=CODE[,method=METHOD][,path=GLOB][,name=GLOB][,skip=N][,times=N]
lost-reply:[method=METHOD][,path=GLOB][,name=GLOB][,skip=N][,times=N]
failed-action:command=COMMAND[,code=CODE][,name=GLOB][,skip=N][,times=N]
no-stock:[type=TYPE][,location=LOCATION][,hidden=true]
withdrawn:[type=TYPE][,location=LOCATION][,stage=deprecated|retired|unlisted]
quota:resource=servers|cores|load_balancers|...,limit=N`

// ErrUnknownFault is ParseFault's error for a kind that is not one of the API's.
var ErrUnknownFault = errors.New("unknown kind of fault")

// ParseFault reads KIND:KEY=VALUE,..., such as
// "error:code=locked,method=POST,path=/servers,name=*-web-*,skip=1,times=2".
func ParseFault(text string) (Fault, error) {
	kind, list, _ := strings.Cut(text, ":")
	s := splitSettings(list)
	var fault Fault
	switch kind {
	case "error":
		fault = ErrorReply{Method: s.text("method"), Path: s.text("path"), Code: s.text("code"), When: s.when()}
	case "lost-reply":
		fault = LostReply{Method: s.text("method"), Path: s.text("path"), When: s.when()}
	case "failed-action":
		fault = FailedAction{Command: s.text("command"), Code: s.text("code"), When: s.when()}
	case "no-stock":
		fault = NoStock{ServerType: s.text("type"), Location: s.text("location"), Hidden: setting(s, "hidden", strconv.ParseBool)}
	case "withdrawn":
		fault = Withdrawal{ServerType: s.text("type"), Location: s.text("location"), Stage: Stage(s.text("stage"))}
	case "quota":
		if s.unread["limit"] == "" {
			s.problems = append(s.problems, errors.New("limit is missing"))
		}
		fault = Quota{Resource: s.text("resource"), Limit: setting(s, "limit", strconv.Atoi)}
	default:
		return nil, fmt.Errorf("%w %q", ErrUnknownFault, kind)
	}
	for _, key := range slices.Sorted(maps.Keys(s.unread)) {
		s.problems = append(s.problems, fmt.Errorf("%s has no setting %q", kind, key))
	}
	if err := errors.Join(append(s.problems, fault.validate())...); err != nil {
		return nil, fmt.Errorf("fault %q: %w", text, err)
	}
	return fault, nil
}

// settings are a fault's KEY=VALUE pairs. Reading one removes it.
type settings struct {
	unread   map[string]string
	problems []error
}

func splitSettings(list string) *settings {
	s := &settings{unread: map[string]string{}}
	for pair := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(pair, "=")
		if value == "" || s.unread[key] != "" {
			s.problems = append(s.problems, fmt.Errorf("give %q once, as KEY=VALUE", key))
		}
		s.unread[key] = value
	}
	return s
}

func (s *settings) text(key string) string {
	defer delete(s.unread, key)
	return s.unread[key]
}

func (s *settings) when() When {
	return When{Name: s.text("name"), Skip: setting(s, "skip", strconv.Atoi), Times: setting(s, "times", strconv.Atoi)}
}

func setting[T any](s *settings, key string, parse func(string) (T, error)) T {
	text := s.text(key)
	value, err := parse(text)
	if err != nil && text != "" {
		s.problems = append(s.problems, fmt.Errorf("%s cannot be %q", key, text))
	}
	return value
}
