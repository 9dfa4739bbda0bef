package soap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// readReply returns a reply, a *fault, or the reason why the body is neither.
func (op operation) readReply(body []byte) (fscd.Reply, error) {
	envelope, err := parseDocument(cutEcho(body, op.function.table), op.function.table)
	if err != nil {
		return fscd.Reply{}, err
	}
	if envelope.name.Local != "Envelope" || (envelope.name.Space != envelope11 && envelope.name.Space != envelope12) {
		return fscd.Reply{}, fmt.Errorf("it is <%s>, not a SOAP envelope", envelope.name.Local)
	}
	contents := envelope.child("Body").all()
	if len(contents) != 1 {
		return fscd.Reply{}, fmt.Errorf("its body has %d elements, not one", len(contents))
	}
	switch content, name := contents[0], op.function.name; content.name.Local {
	case name + "Response", name + ".Response":
		return op.readResult(content)
	case "Fault":
		return readFault(content, name)
	case name + ".Exception", "Error":
		return readException(content, &fault{})
	default:
		return fscd.Reply{}, fmt.Errorf("it is <%s>, not the response of %s", content.name.Local, name)
	}
}

// readItemResult reads the response of ISCD_SCPOS_MAINTAIN.
func readItemResult(response *element) (fscd.Reply, error) {
	if err := requireOnce(response, "E_XERROR", "T_MESSAGE"); err != nil {
		return fscd.Reply{}, err
	}
	// The second table holds the messages of the first with their text worked out.
	messages, unmatched := readItemMessages(response.child("T_MESSAGE")), map[fscd.Message][]int{}
	withoutText := func(message fscd.Message) fscd.Message { message.Text = ""; return message }
	for i, message := range messages {
		unmatched[withoutText(message)] = append(unmatched[withoutText(message)], i)
	}
	for _, message := range readItemMessages(response.child("T_MESSAGE_AUFB")) {
		if same := unmatched[withoutText(message)]; len(same) > 0 {
			messages[same[0]].Text = cmp.Or(message.Text, messages[same[0]].Text)
			unmatched[withoutText(message)] = same[1:]
		} else {
			messages = append(messages, message)
		}
	}

	flag, info := response.child("E_XERROR"), response.child("E_ERROR_INFO").text()
	hasError, hasInfo := slices.ContainsFunc(messages, isError), strings.Trim(info, "0") != ""
	if hasInfo && !hasError {
		messages = append(messages, fscd.Message{Type: "E", Text: "E_ERROR_INFO: " + info})
	}
	return fscd.Reply{Committed: flag.text() == "" && len(flag.all()) == 0 && !hasError && !hasInfo, Messages: messages}, nil
}

func readItemMessages(table *element) []fscd.Message {
	return readMessages(table.all(), "MSGTY", "ARBGB", "TXTNR", "TEXT", "MSGV")
}

// readReturn reads a BAPI's answer, which is a table of BAPIRET2 or a single one.
func readReturn(response *element, returnTable, rowTable string) (fscd.Reply, error) {
	if err := requireOnce(response, returnTable); err != nil {
		return fscd.Reply{}, err
	}
	rows := response.child(returnTable).all()
	if len(rows) > 0 && rows[0].name.Local != "item" {
		rows = []*element{response.child(returnTable)}
	}
	messages := readMessages(rows, "TYPE", "ID", "NUMBER", "MESSAGE", "MESSAGE_V")
	for i, row := range rows {
		// ROW counts in the table that PARAMETER names, which may be one inside the site's function.
		if number, err := strconv.Atoi(row.child("ROW").text()); err == nil && number > 0 && xmlName(row.child("PARAMETER").text()) == rowTable {
			messages[i].Row = number
		}
	}
	return fscd.Reply{Committed: !slices.ContainsFunc(messages, isError), Messages: messages}, nil
}

func readMessages(rows []*element, kind, class, number, text, variable string) []fscd.Message {
	var messages []fscd.Message
	for _, row := range rows {
		message := fscd.Message{
			Type: row.child(kind).text(), ID: row.child(class).text(), Number: row.child(number).text(), Text: row.child(text).text(),
		}
		switch {
		case row.child(kind) == nil:
			// A row in an unknown form may well be an error.
			message.Type = "E"
		case message.Type == "":
			message.Type = "S"
		case isError(message) && message.Type != "A" && message.Type != "X":
			message.Type = "E"
		}
		for i := range message.Variables {
			message.Variables[i] = row.child(variable + strconv.Itoa(i+1)).text()
		}
		messages = append(messages, message)
	}
	return messages
}

// isError is true for every type that is not known to be harmless.
func isError(message fscd.Message) bool {
	return message.Type != "S" && message.Type != "I" && message.Type != "W"
}

func requireOnce(response *element, names ...string) error {
	seen := map[string]bool{}
	for _, child := range response.all() {
		if seen[child.name.Local] {
			return errors.New("the response has " + child.name.Local + " twice")
		}
		seen[child.name.Local] = true
	}
	for _, name := range names {
		if !seen[name] {
			return errors.New("the response has no " + name)
		}
	}
	return nil
}
