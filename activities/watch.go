package activities

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/monitor"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// Vigil is an idle cluster to watch.
type Vigil struct {
	Record state.Record   `json:"record"`
	Health monitor.Health `json:"health"`
	// RestUntil is when the cluster may next do something for itself.
	RestUntil time.Time `json:"restUntil,omitzero"`
}

// Watch returns only when there is news, so an idle cluster adds nothing to its history. It asks Hetzner nothing.
func (a *Activities) Watch(ctx context.Context, in Vigil) (monitor.Report, error) {
	m := monitor.New(&in.Record, in.Health)
	w := watcher{door: a.door, record: &in.Record, pods: m.NeedsPods()}
	defer w.close()
	for {
		snapshot, err := w.look(ctx)
		if ctx.Err() != nil {
			return monitor.Report{}, ctx.Err()
		}
		var report monitor.Report
		if err != nil {
			report = m.Blind(a.key.Redact(err.Error()))
		} else if report = m.See(snapshot, time.Now()); time.Now().Before(in.RestUntil) {
			report.Repair, report.Resize = nil, nil
		}
		if report.Repair != nil || report.Resize != nil || report.Health.Differs(in.Health) {
			return report, nil
		}
		if err := timing.Sleep(ctx, in.Record.Cluster.Settings.Timing().Look); err != nil {
			return monitor.Report{}, err
		}
	}
}

// watcher keeps one session for as long as it works.
type watcher struct {
	door    *access.Door
	record  *state.Record
	pods    bool
	session *access.Session
}

func (w *watcher) look(ctx context.Context) (s kube.Snapshot, err error) {
	if w.session != nil {
		if s, err = w.read(ctx); err == nil {
			return s, nil
		}
		w.close()
	}
	if w.session, err = w.door.Any(ctx, w.record.Cluster, w.record.Select(state.Node.ServesAPI)); err != nil {
		return s, err
	}
	return w.read(ctx)
}

func (w *watcher) read(ctx context.Context) (s kube.Snapshot, err error) {
	if w.pods {
		return w.session.Snapshot(ctx)
	}
	s.Nodes, err = w.session.Nodes(ctx)
	return s, err
}

func (w *watcher) close() {
	if w.session != nil {
		w.session.Close()
		w.session = nil
	}
}
