package activities

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/monitor"
	"github.com/slipway/slipway/internal/state"
)

// Vigil is an idle cluster to watch.
type Vigil struct {
	Record state.Record   `json:"record"`
	Health monitor.Health `json:"health"`
	Audit  monitor.Audit  `json:"audit"`
	// RestUntil is when the cluster may next do something for itself.
	RestUntil time.Time `json:"restUntil,omitzero"`
}

// Watch returns only when there is news, so an idle cluster adds next to nothing to its history.
func (a *Activities) Watch(ctx context.Context, in Vigil) (monitor.Report, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m := monitor.New(&in.Record, in.Health)
	w := watcher{door: a.door, record: &in.Record, pods: m.NeedsPods()}
	defer w.close()
	audits := a.audits(ctx, in)
	report := monitor.Report{Health: in.Health}
	for pause := time.After(0); ; {
		select {
		case <-ctx.Done():
		case audit := <-audits:
			report.Renew = len(audit.Expiring) > 0 && audit.Deposed == "" && audit.Refused == "" && !time.Now().Before(in.RestUntil)
			if report.Renew || audit.Differs(in.Audit) {
				report.Audit = &audit
			}
		case <-pause:
			if in.Audit.Deposed == "" {
				report, pause = a.look(ctx, &w, m, in.RestUntil), time.After(in.Record.Cluster.Settings.Timing().Look)
			}
		}
		if ctx.Err() != nil {
			return monitor.Report{}, ctx.Err()
		}
		if report.Repair != nil || report.Resize != nil || report.Audit != nil || report.Health.Differs(in.Health) {
			return report, nil
		}
	}
}

func (a *Activities) look(ctx context.Context, w *watcher, m *monitor.Monitor, restUntil time.Time) monitor.Report {
	snapshot, err := w.look(ctx)
	if err != nil {
		return m.Blind(a.key.Redact(err.Error()))
	}
	report := m.See(snapshot, time.Now())
	if time.Now().Before(restUntil) {
		report.Repair, report.Resize = nil, nil
	}
	return report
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
