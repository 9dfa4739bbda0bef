package console

import (
	"context"

	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

// situation is the state of the group that every page gets.
type situation struct {
	ops.Status

	Dead int
}

func situationOf(status ops.Status) *situation {
	return &situation{Status: status, Dead: status.Backlog.Dead}
}

// situation returns nil if Kafka fails, so that the page still shows the outcome of an action.
func (v visit) situation(ctx context.Context) *situation {
	status, err := getStatus(ctx, v)
	if err != nil {
		return nil
	}
	return situationOf(status)
}

// LimitOn returns the finding of the limit that has paused a topic, or nil.
func (p page) LimitOn(topic string) *ops.Finding {
	if p.Situation != nil {
		for _, finding := range p.Situation.Health.Findings {
			if finding.Kind == ops.LimitReached && finding.Topic == topic {
				return &finding
			}
		}
	}
	return nil
}

// shownFinding is what the template "finding" takes.
type shownFinding struct {
	ops.Finding

	Badge badge
	// Offered says that the user may follow its link.
	Offered bool
}

// Show prepares a finding for the page's user.
func (p page) Show(finding ops.Finding) shownFinding {
	return shownFinding{
		Finding: finding, Badge: levelBadge(finding.Level),
		Offered: finding.Link.Path != "" && (!finding.Link.Acts || p.Operator()),
	}
}
