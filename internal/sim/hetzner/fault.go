package hetzner

// Fault is something that goes wrong: an ErrorReply, LostReply, FailedAction, NoStock or Quota.
type Fault interface {
	validate() error
}

// When picks the occasions on which a fault strikes. The zero When is always.
type When struct {
	// Name is a path.Match pattern for the name of the resource concerned.
	Name string
	// Skip lets that many occasions pass first.
	Skip int
	// Times is how often the fault strikes. Zero means for ever.
	Times int
}

// ErrorReply refuses requests, which then have no effect.
type ErrorReply struct {
	// Method is an HTTP method. Empty means any.
	Method string
	// Path is a path.Match pattern without /v1, such as "/servers/*/actions/poweron". Empty means any.
	Path string
	// Code is one of Hetzner's error codes, and decides the status.
	Code string
	When
}

// LostReply lets requests take effect, and then cuts the connection.
type LostReply struct {
	// Method and Path are as in ErrorReply.
	Method, Path string
	When
}

// FailedAction makes accepted actions end in an error, without their effect.
type FailedAction struct {
	// Command is the action's, such as "create_server" or "enable_rescue".
	Command string
	// Code is the action's error code. Empty means "action_failed".
	Code string
	When
}

// NoStock sells out a server type.
type NoStock struct {
	// ServerType and Location are names. Empty means all.
	ServerType, Location string
	// Hidden leaves the type advertised as available, so that only a create finds out.
	Hidden bool
}

// Quota caps what the account may hold, across all projects.
type Quota struct {
	// Resource is "servers", "cores", "primary_ips", "networks", "firewalls",
	// "placement_groups", "ssh_keys", "load_balancers", "volumes" or "certificates".
	Resource string
	Limit    int
}
