package fscdtest_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest/conformance"
	"github.com/fscd-adapter/fscd-adapter/fscd/rest"
)

var item = conformance.Item

type world struct {
	*fscdtest.Gateway
	t      *testing.T
	client *rest.Client
}

// start returns a gateway that holds the insurance object of item.
func start(t *testing.T, options fscdtest.Options) world {
	sap := conformance.Start(t, options)
	client, err := rest.New(sap.Config())
	require.NoError(t, err)
	t.Cleanup(client.Close)
	_, err = client.MaintainObjects(t.Context(), []fscd.Row{conformance.Object()})
	require.NoError(t, err)
	return world{sap, t, client}
}

func (w world) post(items ...fscd.Row) fscd.Reply {
	reply, err := w.client.CreateItems(w.t.Context(), items)
	assert.NoError(w.t, err)
	return reply
}

// send makes a request by hand. The header is names and values.
func (w world) send(method, path, body string, header ...string) (status int, reply string) {
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.URL()+path, strings.NewReader(body))
	require.NoError(w.t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return response.StatusCode, string(text)
}

func TestOneBadRowRollsTheCallBack(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{SiteFields: map[string]int{"ZZBRANCH": 2}})
	for want, fields := range map[string][]string{
		"is longer than 16":          {"GSFNR", "P23456789012345-1"},
		"is longer than 2":           {"ZZBRANCH", "a😀"},
		"is not padded":              {"EMGPA", "7"},
		"is not a date":              {"FAEDN", "2027-02-29"},
		`"20270131" is not a date`:   {"FAEDN", "20270131"},
		"does not have 2 decimals":   {"AMOUNT_TOTAL", "1.5"},
		"does not have 0 decimals":   {"CURR", "JPY"},
		"is not an amount":           {"AMOUNT_TOTAL", "1,50"},
		"has more than 13 digits":    {"AMOUNT_TOTAL", "100000000000.00"},
		"is not a currency":          {"CURR", "eur"},
		"has a control character":    {"SGTXT", "a\nb"},
		"POSNR is missing":           {"POSNR", ""},
		"There is no field":          {"ZZOTHER", "x"},
		"P2 does not exist":          {"VTREF", "P2"},
		"for partner 0000000007":     {"GPART", "0000000007"},
		"Position ist bereits vorha": {"POSNR", "000000000001"},
	} {
		reply := sap.post(item(1), item(2, fields...))
		require.False(t, reply.Committed, want)
		require.Len(t, reply.Messages, 1)
		require.Contains(t, reply.Messages[0].Text, want)
	}
	require.Empty(t, sap.Items())
	require.True(t, sap.post(item(1, "ZZBRANCH", "01")).Committed)
}

func TestBodiesOutsideTheContractAreRefused(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{MaxRows: 1})
	for _, body := range []string{``, `{}`, `{"objects": []}`, `{"items": null}`, `{"items": [{"POSNR": 1}]}`, `{"items": [{"A": "", "A": ""}]}`, `{"items": []} 1`, `{"items": [`} {
		status, _ := sap.send("POST", "/postings", body)
		require.Equal(t, http.StatusBadRequest, status, body)
	}
	status, _ := sap.send("POST", "/postings", `{ "items" : [ {}, {} ] }`)
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
}

func TestMessagesSayAsMuchAsOrdered(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{})
	sap.post(item(1), item(2))
	require.Len(t, sap.post(item(3), item(1), item(2)).Messages, 2)
	for naming, want := range map[fscdtest.Naming]fscd.Message{
		fscdtest.NameRowAndV1: {Row: 2, Variables: [4]string{"000000000001"}},
		fscdtest.NameRow:      {Row: 2},
		fscdtest.NameV1:       {Variables: [4]string{"000000000001"}},
		fscdtest.NameNothing:  {},
	} {
		sap.Configure(func(options *fscdtest.Options) { options.Naming, options.FirstErrorOnly = naming, true })
		messages := sap.post(item(3), item(1), item(2)).Messages
		require.Len(t, messages, 1)
		require.Equal(t, want, fscd.Message{Row: messages[0].Row, Variables: messages[0].Variables})
	}
}

func TestRejectionsEndWhenUsedUpOrLifted(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{})
	sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "000000000001"), Times: 2})
	lift := sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "000000000002")})
	for _, want := range []bool{false, false, true} {
		require.Equal(t, want, sap.post(item(1)).Committed)
		require.Equal(t, fscdtest.UnknownPartner, sap.post(item(2)).Messages[0].Number)
	}
	lift()
	require.True(t, sap.post(item(2)).Committed)
}

func TestHealthStaysGreenInAnOutage(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{})
	sap.Fail(fscdtest.Status(http.StatusServiceUnavailable))
	health, _ := sap.send("GET", "/health", "")
	call, _ := sap.send("POST", "/postings", `{"items": []}`)
	require.Equal(t, []int{200, 503}, []int{health, call})
}

func TestAbandonedCallCommitsLate(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	release := make(chan struct{})
	sap.OnCall(func(fscdtest.Call) fscdtest.Fault {
		giveUp()
		return fscdtest.Fault{Until: release}
	})
	_, err := sap.client.CreateItems(ctx, []fscd.Row{item(1)})
	require.Error(t, err)
	require.Zero(t, sap.ItemCount())
	close(release)
	require.NoError(t, sap.AwaitItems(t.Context(), 1))
}

func TestCallsWaitForAWorkProcess(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{MaxCalls: 2, CallLatency: time.Millisecond, RowLatency: time.Microsecond})
	entered, release := make(chan struct{}, 3), make(chan struct{})
	sap.OnCall(func(fscdtest.Call) fscdtest.Fault {
		entered <- struct{}{}
		return fscdtest.Fault{Until: release}
	})
	var calls sync.WaitGroup
	for i := range 3 {
		calls.Go(func() { sap.post(item(i)) })
	}
	require.Eventually(t, func() bool { return sap.Stats().Peak == 3 && len(entered) >= 2 }, time.Minute, time.Millisecond)
	require.Len(t, entered, 2)
	close(release)
	calls.Wait()

	stats := sap.Stats()
	require.Equal(t, []int{4, 1, 3, 4}, []int{stats.Calls, stats.ObjectCalls, stats.ItemCalls, stats.Rows})
	require.Equal(t, 4*(time.Millisecond+time.Microsecond), stats.Ordered)
	require.GreaterOrEqual(t, stats.Busy, stats.Ordered)
}

func TestRestoreLosesWhatCameAfterTheMark(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{})
	sap.post(item(1))
	backup := sap.Mark()
	sap.post(item(2), item(3))

	sap.Restore(backup)
	require.False(t, sap.post(item(1)).Committed)
	require.True(t, sap.post(item(3)).Committed)
	require.Equal(t, []fscd.Row{item(1), item(3)}, sap.Items())
	require.Equal(t, []int{1, 2, 4}, []int{sap.ObjectLog()[0].Call, sap.ItemLog()[0].Call, sap.ItemLog()[1].Call})
}

func TestFailedLoginsLockTheUser(t *testing.T) {
	t.Parallel()
	sap := start(t, fscdtest.Options{Username: "u", Password: "right", LockAfter: 2})
	for _, login := range []string{"dTp3cm9uZw==" /* u:wrong */, "dTp3cm9uZw==", "dTpyaWdodA==" /* u:right */} {
		status, page := sap.send("POST", "/postings", `{"items": []}`, "Authorization", "Basic "+login)
		require.Equal(t, http.StatusUnauthorized, status)
		require.Contains(t, page, "<html>")
	}
	require.True(t, sap.Locked())
}

func TestSOAPIsAsUnforgivingAsSAP(t *testing.T) {
	t.Parallel()
	const row = `<item><AKTYP>01</AKTYP><GPART>0001340106</GPART><VTREF>P100011</VTREF><POSNR>1</POSNR>` +
		`<AMOUNT_TOTAL>1,5</AMOUNT_TOTAL><CURR>EUR</CURR><FAEDN>20270131</FAEDN></item>`
	const good = `<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body><n:ISCD_SCPOS_MAINTAIN xmlns:n="urn:sap-com:document:sap:rfc:functions">` +
		`<I_COMMIT>X</I_COMMIT><T_MESSAGE/><T_SCPOS>` + row + `</T_SCPOS></n:ISCD_SCPOS_MAINTAIN></e:Body></e:Envelope>`
	sap := start(t, fscdtest.Options{})
	call := func(old, changed string) string {
		_, reply := sap.send("POST", "/", strings.ReplaceAll(good, old, changed), "Content-Type", "text/xml", "SOAPAction", "urn:Z:ISCD_SCPOS_MAINTAINRequest")
		return reply
	}
	require.Contains(t, call("<I_COMMIT>X</I_COMMIT>", ""), "<E_XERROR/><T_MESSAGE></T_MESSAGE><T_SCPOS>")
	require.Contains(t, call("<T_MESSAGE/>", "<I_SIMU>X</I_SIMU>"), "<E_XERROR/><T_SCPOS>")
	require.Contains(t, call("20270131", "2027-01-31"), "FAEDN is not a date")
	require.Contains(t, call("<AKTYP>01</AKTYP>", ""), "AKTYP is not 01")
	require.Contains(t, call("</FAEDN>", "</FAEDN><GSFNR/>"), "GSFNR is unknown, qualified or out of order")
	require.Contains(t, call("I_COMMIT", "n:I_COMMIT"), "I_COMMIT is unknown, qualified or out of order")
	require.Contains(t, call(row, row+row), "<TXTNR>042</TXTNR>")
	require.Empty(t, sap.Items())

	sap.Configure(func(options *fscdtest.Options) { options.PartialCommit = true })
	require.Contains(t, call(row, row+row), "<E_XERROR>X</E_XERROR>")
	require.Equal(t, "1.50", sap.Items()[0].Get("AMOUNT_TOTAL"))
}
