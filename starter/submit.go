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
	status, err := a.followRequest(ctx, c, number)
	if err != nil {
		return err
	}
	if last := status.LastOperation; last != nil && last.Request.Number == number {
		return a.conclude(ctx, c, status)
	}
	if err := verdictOf(status, number, name); err != nil {
		return err
	}
	a.offerAccess(ctx, c)
	return report(a, status, func(p *page) { p.line("The %s of %s is done.", name, c.name) })
}

// carryOut is submit for a command that has its own result to report.
func (a *app) carryOut(ctx context.Context, c cluster, name string, payload any) error {
	number, err := c.request(ctx, name, payload)
	if err != nil {
		return err
	}
	status, err := a.followRequest(ctx, c, number)
	if err != nil {
		return err
	}
	return verdictOf(status, number, name)
}

func (a *app) followRequest(ctx context.Context, c cluster, number int) (workflows.Status, error) {
	isIt := func(t workflows.Ticket) bool { return t.Number == number }
	return a.follow(ctx, c, func(s workflows.Status) bool {
		return isIdle(s) || !isIt(s.Operation.Request) && !slices.ContainsFunc(s.Queue, isIt)
	})
}

func verdictOf(status workflows.Status, number int, name string) error {
	switch receipt := receiptOf(status, number); receipt.Verdict {
	case workflows.Applied:
		return nil
	case "":
		return fmt.Errorf("the %s has ended, but so many requests came after it that its verdict is gone. See `slipway status %s`", name, status.Name)
	default:
		return fmt.Errorf("the %s of %s ended as %s: %s", name, status.Name, receipt.Verdict, receipt.Reason)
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
