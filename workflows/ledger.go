package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"
)

// maxReceipts is how many receipts a ledger keeps, and beside them, how many refusals.
const maxReceipts = 20

// Ledger accounts for every signal and accepted update. One that has no verdict yet is queued or running.
type Ledger struct {
	Received   int `json:"received"`
	Applied    int `json:"applied"`
	Superseded int `json:"superseded"`
	Refused    int `json:"refused"`
	Failed     int `json:"failed"`
	Cancelled  int `json:"cancelled"`
	// Recent are the latest verdicts. Refusals are kept apart too, as a signal has no other answer.
	Recent   []Receipt `json:"recent,omitempty"`
	Refusals []Receipt `json:"refusals,omitempty"`
}

// Ticket names a request. What the cluster begins by itself has no number.
type Ticket struct {
	Number  int    `json:"number,omitempty"`
	Signal  string `json:"signal,omitempty"`
	Summary string `json:"summary,omitempty"`
}

// Receipt is what became of a request.
type Receipt struct {
	Ticket
	Verdict Verdict   `json:"verdict"`
	Reason  string    `json:"reason,omitempty"`
	At      time.Time `json:"at"`
}

// Verdict is how a request ended.
type Verdict string

// The verdicts. A refused request has changed nothing.
const (
	Applied    Verdict = "applied"
	Superseded Verdict = "superseded"
	Refused    Verdict = "refused"
	Failed     Verdict = "failed"
	Cancelled  Verdict = "cancelled"
)

func (o Outcome) verdict() (_ Verdict, reason string) {
	switch {
	case o.Failure == nil:
		return Applied, ""
	case o.Failure.Cancelled:
		return Cancelled, ""
	case o.Refused:
		return Refused, o.Failure.Error()
	}
	return Failed, o.Failure.Error()
}

func (l *Ledger) issue(signal, summary string) Ticket {
	l.Received++
	return Ticket{Number: l.Received, Signal: signal, Summary: summary}
}

// grant accounts for a request that takes effect at once.
func (c *cluster) grant(ctx workflow.Context, signal string) (number int) {
	r := Request{Ticket: c.Ledger.issue(signal, "")}
	c.close(ctx, &r, Applied, "")
	return r.Number
}

// close gives a request its verdict.
func (c *cluster) close(ctx workflow.Context, r *Request, verdict Verdict, reason string) {
	if r.ticket().Number == 0 {
		return
	}
	l := &c.Ledger
	counts := map[Verdict]*int{Applied: &l.Applied, Superseded: &l.Superseded, Refused: &l.Refused, Failed: &l.Failed, Cancelled: &l.Cancelled}
	*counts[verdict]++
	receipt := Receipt{r.Ticket, verdict, fmt.Sprintf("%.2000s", reason), workflow.Now(ctx)}
	if l.Recent = keepLatest(l.Recent, receipt); verdict == Refused {
		l.Refusals = keepLatest(l.Refusals, receipt)
	}
	if run := r.Upgrading.Window.Run; run != "" {
		c.replies = append(c.replies, workflow.SignalExternalWorkflow(uncancellable(ctx), run, "", verdictSignal, receipt))
	}
}

func keepLatest(receipts []Receipt, next Receipt) []Receipt {
	return append(receipts[max(0, len(receipts)-maxReceipts+1):], next)
}
