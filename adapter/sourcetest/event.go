package sourcetest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
)

const (
	editingFinished = "editing-finished"
	reserveChanged  = "reserve-changed"
	paymentReleased = "payment-released"
)

func detailsPath(eventType, key, number string) string {
	switch eventType {
	case editingFinished:
		return "/policies/" + key + "/editings/" + number
	case reserveChanged:
		return "/claims/" + key + "/reserve-changes/" + number
	default:
		return "/claims/" + key + "/payments/" + number
	}
}

// Event is a generated event. It works out what it must give under the default
// mapping from the facts that it was made of, never from its JSON or the mapping file.
type Event struct {
	ID, Topic, Key string
	// Source is "ipm" or "ics", and serves Details at Path.
	Source, Path   string
	Value, Details []byte

	eventType string
	number    int
	holder    string
	// other is the premium payer or the counterparty, if there is one.
	other    string
	product  int
	debit    bool
	postings []posting
}

type posting struct {
	id       int
	kind     string
	minor    int64
	currency string
	due      string
}

var (
	products     = []string{"MOTOR", "HOME", "LIABILITY"}
	transactions = map[string][2]string{
		"PREMIUM": {"1000", "0100"}, "TAX": {"1000", "0200"}, "FEE": {"1100", "0100"}, "REFUND": {"1000", "0110"},
		"RESERVE": {"3000", "0100"}, "PAYMENT": {"2000", "0100"}, "RECOVERY": {"2000", "0200"},
	}
)

const periodFrom, periodTo = "2027-01-01", "2027-12-31"

// Line returns the event as a line of an input file.
func (e Event) Line() input.Line {
	return input.Line{Topic: e.Topic, Key: []byte(e.Key), Event: e.Value, Details: e.Details}
}

// ItemCount is len(Items()), cheaply.
func (e Event) ItemCount() int { return len(e.postings) }

func (e Event) codes() (object, objectType, documentType string) {
	switch e.eventType {
	case editingFinished:
		return padded(e.Key, 20), "01", "PR"
	case reserveChanged:
		return e.Key + "-R", "03", "RS"
	default:
		return e.Key + "-P", "02", "CL"
	}
}

func (e Event) alternative() string {
	if e.other == "" || e.other == e.holder {
		return ""
	}
	return padded(e.other, 10)
}

// Object returns the insurance object as the event leaves it.
func (e Event) Object() fscd.Row {
	object, objectType, _ := e.codes()
	method := ""
	if e.eventType == editingFinished {
		method = map[bool]string{true: "E", false: "U"}[e.debit]
	}
	return row("INSOBJECT", object, "INSOBJECTTYP", objectType, "PARTNER", padded(e.holder, 10), "ALT_PARTNER", e.alternative(), "PYMET", method)
}

// Items returns the items that the event must give, in order and without their empty fields.
func (e Event) Items() []fscd.Row {
	object, _, documentType := e.codes()
	items := make([]fscd.Row, len(e.postings))
	for i, p := range e.postings {
		if p.kind == "PAYMENT" {
			p.minor = -p.minor
		}
		items[i] = row("GPART", padded(e.holder, 10), "VTREF", object, "POSNR", padded(strconv.Itoa(p.id), 12),
			"GSFNR", e.Key+"-"+strconv.Itoa(e.number), "CCODE", "0100", "PRGRP", "0"+strconv.Itoa(e.product+1), "BLART", documentType,
			"HVORG", transactions[p.kind][0], "TVORG", transactions[p.kind][1], "AMOUNT_TOTAL", p.amount(), "CURR", p.currency,
			"FAEDN", p.due, "PMTFR", p.due, "PSNGL", "X")
		if e.eventType == editingFinished {
			items[i] = append(items[i], row("RISKFR", periodFrom, "RISKTO", periodTo)...)
		}
		if payer := e.alternative(); payer != "" {
			items[i] = append(items[i], row("EMGPA", payer)...)
		}
	}
	return items
}

var decimals = map[string]int{"EUR": 2, "CHF": 2, "JPY": 0, "KWD": 3}

// amount has exactly the currency's decimals.
func (p posting) amount() string {
	sign, minor, places := "", p.minor, decimals[p.currency]
	if minor < 0 {
		sign, minor = "-", -minor
	}
	digits := fmt.Sprintf("%0*d", places+1, minor)
	if places == 0 {
		return sign + digits
	}
	return sign + digits[:len(digits)-places] + "." + digits[len(digits)-places:]
}

func padded(value string, width int) string {
	if strings.Trim(value, "0123456789") != "" {
		return value
	}
	return strings.Repeat("0", width-len(value)) + value
}

func row(pairs ...string) fscd.Row {
	cells := make(fscd.Row, len(pairs)/2, len(pairs)/2+3)
	for i := range cells {
		cells[i] = fscd.Cell{Field: pairs[2*i], Value: pairs[2*i+1]}
	}
	return cells
}
