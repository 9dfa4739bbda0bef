package console

import (
	"context"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

// pauseTarget is what an address asks to pause or resume. With neither, that is the whole group.
type pauseTarget struct {
	Topic   string
	tickets []string
}

func (v visit) pauseTarget(verb journal.Verb) (pauseTarget, error) {
	q := readQuery(v.URL)
	target := pauseTarget{Topic: q.text("topic")}
	if verb == journal.Resume {
		target.tickets = q.all("pause")
	}
	if target.Topic == "" && q.values.Has("topic") {
		q.refuse("topic is empty; leave it out for the whole group")
	}
	if target.Topic != "" && len(target.tickets) > 0 {
		q.refuse("give topic or pause, not both")
	}
	return target, q.err()
}

// setPause is for the API.
func (v visit) setPause(ctx context.Context, verb journal.Verb, why string) error {
	target, err := v.pauseTarget(verb)
	switch {
	case err != nil:
	case verb == journal.Pause:
		err = v.group.Pause(ctx, target.Topic, v.order(why))
	case len(target.tickets) > 0:
		_, err = v.group.Lift(ctx, target.tickets, v.order(why))
	default:
		_, err = v.group.Resume(ctx, target.Topic, v.order(why))
	}
	return err
}

type pausePage struct {
	pauseTarget

	Pauses []ops.Pause
	// Limited are the pauses of limits, which come back at once when they are lifted without room.
	Limited []ops.Pause
}

// Asked reports whether the address names a pause. A link to the whole group's leaves those of single topics alone.
func (p pausePage) Asked(pause ops.Pause) bool {
	if len(p.tickets) > 0 {
		return slices.Contains(p.tickets, pause.Ticket)
	}
	return pause.Topic == p.Topic
}

func askPause(verb journal.Verb) pageFunc {
	return func(ctx context.Context, v visit) (page, error) {
		target, err := v.pauseTarget(verb)
		if err != nil {
			return page{}, err
		}
		presence, err := v.group.Presence(ctx)
		data := pausePage{pauseTarget: target}
		for _, pause := range presence.Pauses {
			if verb == journal.Resume && pause.Ticket == limits.PauseTicket(pause.Topic) && !slices.Contains(target.tickets, pause.Ticket) {
				data.Limited = append(data.Limited, pause)
			} else {
				data.Pauses = append(data.Pauses, pause)
			}
		}
		return page{Template: string(verb), Title: verbName(verb), Section: "overview", Data: data}, err
	}
}

func submitPause(ctx context.Context, v visit) (page, error) {
	return v.followAction(), v.setPause(ctx, journal.Pause, v.PostFormValue("why"))
}

// submitResume lifts only what was ticked, so never a pause that came after the form was drawn.
func submitResume(ctx context.Context, v visit) (page, error) {
	if len(v.PostForm["lift"]) == 0 {
		return page{}, badRequest("tick the pauses that you want to lift")
	}
	_, err := v.group.Lift(ctx, v.PostForm["lift"], v.order(v.PostFormValue("why")))
	return v.followAction(), err
}
