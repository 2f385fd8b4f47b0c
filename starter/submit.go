package starter

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/slipway/workflows"
)

// submit queues a request, and follows the cluster until that has its verdict.
func (a *app) submit(ctx context.Context, c cluster, detach bool, name string, payload any) error {
	number, err := c.request(ctx, name, payload)
	if err != nil {
		return err
	}
	if detach {
		return a.detach(ctx, c)
	}
	isIt := func(t workflows.Ticket) bool { return t.Number == number }
	status, err := a.follow(ctx, c, func(s workflows.Status) bool {
		return isIdle(s) || !isIt(s.Operation.Request) && !slices.ContainsFunc(s.Queue, isIt)
	})
	if err != nil {
		return err
	}
	if last := status.LastOperation; last != nil && isIt(last.Request) {
		return a.conclude(ctx, c, status)
	}
	switch receipt := receiptOf(status, number); receipt.Verdict {
	case workflows.Applied:
		a.offerAccess(ctx, c)
		return report(a, status, func(p *page) { p.line("The %s of %s is done.", name, c.name) })
	case "":
		return fmt.Errorf("the %s has ended, but so many requests came after it that its verdict is gone. See `slipway status %s`", name, c.name)
	default:
		return fmt.Errorf("the %s of %s ended as %s: %s", name, c.name, receipt.Verdict, receipt.Reason)
	}
}

func receiptOf(status workflows.Status, number int) workflows.Receipt {
	for _, receipt := range status.Requests.Recent {
		if receipt.Number == number {
			return receipt
		}
	}
	return workflows.Receipt{}
}
