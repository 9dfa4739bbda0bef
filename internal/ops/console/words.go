package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

// explanation puts one of the adapter's terms into words for an accountant.
type explanation struct{ Title, Advice string }

var reasons = map[failure.Reason]explanation{
	failure.Rejected: {
		"Rejected by the receiving system",
		"Correct what the message names, such as a missing partner or a closed period, and then replay.",
	},
	failure.Mapping: {
		"Does not fit the mapping",
		"A value is missing, has no SAP code or does not fit its SAP field. Have the mapping or the source data corrected, and then replay.",
	},
	failure.NotFound: {
		"Details not found",
		"The source system does not know what the event refers to. Replay once it does.",
	},
	failure.NotReady: {
		"The source is behind",
		"The source system still answers with older data than the event announces. Replay once it has caught up.",
	},
	failure.MorePages: {
		"The details are incomplete",
		"The source sent one page of several, so nothing was posted. Have the mapping fetch the other pages, and then replay.",
	},
	failure.UnknownType: {
		"Unknown kind of event",
		"The mapping neither posts nor ignores this kind. Have it added to the mapping, and then replay.",
	},
	failure.Unreadable: {
		"Unreadable event",
		"The event is damaged, so a replay alone will not help. Ask the sender for a correct one and discard this, or correct it here.",
	},
	failure.TooLarge: {
		"Too large",
		"The event or its details are beyond a limit. Ask the adapter's administrators before you replay or discard it.",
	},
	failure.Conflict: {
		"Item exists with other values",
		"FS-CD has an item of this number with another amount, currency or business transaction. Find out which is right before you discard the event.",
	},
	failure.IdentityChanged: {
		"Partner or item changed between attempts",
		"An earlier attempt may have been posted under the old numbers. Look for them in FS-CD before you replay, or the amount may be posted twice.",
	},
	failure.CallFailed: {
		"The call fails for this event",
		"The other system works, but fails on this event without saying why. Its own log has the cause. Replay once that is mended.",
	},
	failure.SetAside: {
		"Set aside by an operator",
		"It was kept out of a backlog, and nothing was sent. Discard it if it is wrong, or replay it once it is right. Limits apply to a replay.",
	},
	failure.Imported: {
		"Taken over from the former adapter",
		"It failed there. Check that nobody has posted it by hand, and then replay.",
	},
	"": {Title: "Not tried yet"},
}

func explain(reason failure.Reason) explanation {
	return cmp.Or(reasons[reason], explanation{"Failed: " + string(reason), "The error says why. Replay once the cause is mended."})
}

var verbNames = map[journal.Verb]string{
	journal.AcceptMapping: "Accept mapping",
	journal.AcceptSystem:  "Accept SAP system",
	journal.Approvals:     "Approval rule",
	journal.Approve:       "Approve",
	journal.Ask:           "Ask for approval",
	journal.Discard:       "Discard",
	journal.Dismiss:       "Dismiss gaps",
	journal.Erase:         "Erase",
	journal.Grant:         "Grant",
	journal.Inject:        "Import or recover",
	journal.Limit:         "Limit",
	journal.Mapping:       "New mapping",
	journal.Pause:         "Pause",
	journal.Recover:       "Recover the group",
	journal.Refuse:        "Refuse",
	journal.Replay:        "Replay",
	journal.Repost:        "Repost",
	journal.Resend:        "Resend gaps",
	journal.Resume:        "Resume",
	journal.SetAside:      "Set aside",
}

func verbs() []journal.Verb { return slices.Sorted(maps.Keys(verbNames)) }

func verbName(verb journal.Verb) string { return cmp.Or(verbNames[verb], string(verb)) }

// badge is a word and its colour, as the style sheet names it.
type badge struct{ Text, Tone string }

func stateBadge(state ops.State) badge {
	return cmp.Or(map[ops.State]badge{
		ops.Dead: {"Dead letter", "bad"}, ops.Retrying: {"Retrying", "warn"}, ops.Waiting: {"Waiting", "plain"},
		ops.Replaying: {"Replaying", "info"}, ops.Discarding: {"Discarding", "info"}, ops.AnyState: {"Any", "plain"},
	}[state], badge{string(state), "plain"})
}

// appliedBadge is for a request that took effect. None posts anything by that, so none is green.
func appliedBadge(verb journal.Verb) badge {
	return cmp.Or(map[journal.Verb]badge{
		journal.Replay: {"Told to wait", "warn"}, journal.Discard: {"Discarded", "plain"}, journal.SetAside: {"Set aside", "warn"},
		journal.Repost: {"Queued", "info"}, journal.Inject: {"Taken in", "info"}, journal.Limit: {"Paused", "warn"},
		journal.Ask: {"Asked", "info"}, journal.Refuse: {"Refused", "plain"},
	}[verb], badge{"Done", "info"})
}

func outcomeBadge(action ops.Action) badge {
	return cmp.Or(map[journal.Outcome]badge{
		journal.Posted: {"Posted", "good"}, journal.Ignored: {"Ignored", "plain"}, journal.Applied: appliedBadge(action.Verb),
		journal.FailedAgain: {"Failed again", "bad"}, journal.Superseded: {"No effect", "plain"}, ops.Pending: {"Pending", "info"},
		journal.Started: {"Started", "plain"},
	}[action.Outcome], badge{string(action.Outcome), "plain"})
}

func resultBadge(request ops.RequestStatus) badge {
	return cmp.Or(map[ops.Result]badge{
		ops.ResultPosted: {"Posted", "good"}, ops.ResultFailed: {"Failed again", "bad"},
		ops.ResultRetrying: {"Retrying", "warn"}, ops.ResultUnknown: {"Not known", "plain"},
	}[request.Result], outcomeBadge(request.Action))
}
