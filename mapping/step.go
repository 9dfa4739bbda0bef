package mapping

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/yamlfile"
	"github.com/fscd-adapter/fscd-adapter/mapping/internal/formula"
)

// MaxSteps is the most steps of one event. Each is a call of its own.
const MaxSteps = 1000

// stepRule makes a step, or one for each element of its lists.
type stepRule struct {
	// fixed is what every such step has in common.
	fixed         fscd.Step
	each          *formula.Each
	when, subject *formula.Formula
	call          *callRule
	// amount and currency are nil for a step that moves no money, or is silent about it.
	amount, currency *formula.Formula
	silent           bool
}

// nameStepElements comes before any formula of the scope: see Scope.NameElements.
func nameStepElements(scope *formula.Scope, steps *yamlfile.Node) {
	for _, step := range steps.Entries() {
		scope.NameElements(step.Value.Get("each"))
		nameTableElements(scope, step.Value)
	}
}

// compileSteps returns the rules in the order of their calls.
func (c *compiler) compileSteps(scope *formula.Scope, steps *yamlfile.Node) []*stepRule {
	var before, after []*stepRule
	for _, entry := range steps.Entries() {
		if rule := c.compileStep(scope, entry); rule.fixed.AfterItems {
			after = append(after, rule)
		} else {
			before = append(before, rule)
		}
	}
	return append(before, after...)
}

func (c *compiler) compileStep(scope *formula.Scope, entry yamlfile.Entry) *stepRule {
	node := entry.Value
	node.Allow(keys["step"]...)
	rule := &stepRule{
		fixed: fscd.Step{Name: entry.Name, AfterItems: node.Get("run").Text() == "after"},
		each:  scope.Each(node.Get("each")), when: scope.Condition(node.Get("when")), subject: scope.Rule(node.Need("subject")),
	}
	if run := node.Get("run"); run != nil && !rule.fixed.AfterItems && run.Text() != "before" {
		run.Report("a step runs before or after the event's items, not %q", run.Text())
	}
	scope.CheckElements(rule.each, "this condition", rule.when)
	scope.CheckElements(rule.each, "the subject", rule.subject)
	c.forbid(rule.subject, formula.UsesClock, "%s depends on the clock, so a repeat could undo a newer event", "the subject")
	if rule.subject.Constant() {
		node.Get("subject").Report("the subject is the same for all events, so one policy's step would stand in for another's: name what it writes, as in lock ${event.policyNumber}")
	} else if _, list, unread := rule.each.Unread(rule.subject); unread {
		c.problems.Warn(rule.subject.At, "the subject is the same for all elements of %s, so a newer event's steps stand in for all of them", list)
	}

	rule.call = compileCall(scope, node, rule.each, func(*formula.Formula) {})
	compileMoney(scope, node, rule)
	commit := node.Need("commit")
	if rule.call.commit = isTrue(commit); commit != nil && !rule.call.commit && strings.HasPrefix(rule.call.function, "BAPI_") {
		c.problems.Warn(commit.At, "a BAPI does not commit by itself, so SAP would report success and store nothing")
	}
	switch repeat := node.Need("repeat"); {
	case repeat == nil:
	case repeat.Kind == yamlfile.Map:
		repeat.Allow(keys["repeat"]...)
		rule.fixed.Done, rule.fixed.Beside = answerNames(repeat.Need("done")), answerNames(repeat.Get("beside"))
		if len(rule.fixed.Done) == 0 {
			repeat.Get("done").Report(`name the message or exception that says "done already"`)
		}
		refuseSeveralRows(node.Get("tables"))
		if rule.silent {
			repeat.Report("a step that acts once must say whether it moves money, or a payment could be lost or made twice: give it amount and currency, or amount: none")
		}
	case repeat.Text() != "harmless":
		repeat.Report(`a step may be sent twice: write harmless, or name the message that then says "done already", as in {done: ZFSCD/013}`)
	}
	return rule
}

func compileMoney(scope *formula.Scope, node *yamlfile.Node, rule *stepRule) {
	amount := node.Get("amount")
	if rule.silent = amount == nil; rule.silent || amount.Kind == yamlfile.Scalar && amount.Text() == "none" {
		if currency := node.Get("currency"); currency != nil {
			currency.Report("a step's currency goes with its amount")
		}
		return
	}
	rule.amount, rule.currency = scope.Rule(amount), scope.Rule(node.Need("currency"))
	scope.CheckElements(rule.each, "the amount", rule.amount)
	scope.CheckElements(rule.each, "the currency", rule.currency)
}

// refuseSeveralRows is for a step that takes a refusal as "done already". SAP says that of one row, and rolls back all.
func refuseSeveralRows(tables *yamlfile.Node) {
	for _, table := range tables.Entries() {
		if rows := table.Value.Items(); len(rows) > 1 || len(rows) == 1 && rows[0].Get("each") != nil {
			table.Key.Report(`%s can have several rows, so "done already" for one of them would drop the others. `+
				"Send one row in each call, with each on the step or a step for each row, or send the rows in a step with repeat: harmless", table.Name)
		}
	}
}

var messageName = regexp.MustCompile(`^(\S{1,20})/(\d{1,3})$`)

func answerNames(node *yamlfile.Node) (names []string) {
	for _, item := range node.Items() {
		name := item.Text()
		if parts := messageName.FindStringSubmatch(name); parts != nil {
			name = fscd.MessageName(parts[1], parts[2])
		} else if !fscd.IsName(name) {
			item.Report("%q is neither a message such as ZFSCD/013 nor the name of an exception", name)
		}
		if name == fscd.LockMessage {
			item.Report("%s says that someone else holds a lock, and nothing about what is done", name)
		}
		names = append(names, name)
	}
	return names
}

func (w *work) steps(rules []*stepRule) (steps []fscd.Step, err error) {
	for _, rule := range rules {
		err := w.forEach(rule.each, rule.when, func() (err error) {
			step := rule.fixed
			if len(steps) == MaxSteps {
				return w.refuse(failure.TooLarge, rule.call.at.Line, "the event gives more than %d steps", MaxSteps)
			} else if step.Subject, err = rule.subject.Text(&w.env); err != nil {
				return w.failed("subject", rule.subject, err)
			} else if step.Subject = strings.Clone(step.Subject); step.Subject == "" {
				return w.refuse(failure.Mapping, rule.subject.At.Line, "the subject of the step %s is empty", step.Name)
			}
			if err := w.money(rule, &step); err != nil {
				return err
			}
			step.Call, err = w.call(rule.call)
			steps = append(steps, step)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return steps, nil
}

func (w *work) money(rule *stepRule, step *fscd.Step) error {
	if rule.amount == nil {
		return nil
	}
	currency, err := rule.currency.Text(&w.env)
	if err != nil {
		return w.failed("currency", rule.currency, err)
	}
	text, err := rule.amount.Field(&w.env)
	if err != nil {
		return w.failed("amount", rule.amount, err)
	}
	amount, err := fscd.ParseAmount(text, fscd.Currency(strings.Clone(currency)))
	if err != nil {
		return w.failed("amount", rule.amount, err)
	}
	step.Amount, step.Currency = amount.String(), amount.Currency
	return nil
}

// SilentSteps names, each with its place, the steps of a topic's routes that do not say whether they move money.
func (m *Mapping) SilentSteps(topic string) (names []string) {
	for _, r := range m.routes {
		for _, step := range r.steps {
			if step.silent && r.topic.name == topic {
				names = append(names, step.fixed.Name+" ("+step.call.at.FileLine()+")")
			}
		}
	}
	return names
}

// HasSteps reports whether any route has a step.
func (m *Mapping) HasSteps() bool {
	return slices.ContainsFunc(m.routes, func(r *route) bool { return len(r.steps) > 0 })
}
