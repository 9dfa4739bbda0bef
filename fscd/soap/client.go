// Package soap calls FS-CD's function modules as SAP's generated web services.
package soap

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/wsdl"
	"github.com/fscd-adapter/fscd-adapter/internal/httpclient"
)

// Client is an fscd.Client for ISCD_SCPOS_MAINTAIN and a site's insurance-object
// function, and an fscd.Caller for every function whose WSDL it is given.
type Client struct {
	http           *httpclient.Client
	encoder        *Encoder
	items, objects operation
	// lookUp is nil unless the site has turned it on.
	lookUp            *fscd.TableLookUp
	wholeCallRollback bool
	refusedWait       time.Duration
}

// operation is a function, and how to read its response.
type operation struct {
	*function
	// echo names the table that comes back as it was sent, and is not read.
	echo       string
	readResult func(response *element) (fscd.Result, error)
}

var (
	_ fscd.Client = (*Client)(nil)
	_ fscd.Caller = (*Client)(nil)
)

// New returns a client, and makes no connection. The field rules say which values are dates and amounts.
func New(cfg config.FSCD, items, objects *fscd.Fields) (*Client, error) {
	encoder, err := NewEncoder(cfg, items, objects)
	if err != nil {
		return nil, err
	}
	settings := cfg.SOAP.WithDefaults()
	if settings.SAPClient != "" && strings.Contains(cfg.URL, "sap-client=") {
		return nil, errors.New("fscd.soap.sap_client is set, and fscd.url names a client too: keep one")
	}
	objectTable := wsdl.XMLName(encoder.objects.table)
	c := &Client{
		encoder: encoder,
		items:   operation{encoder.items.function, wsdl.XMLName(encoder.items.table), readItemResult},
		objects: operation{encoder.objects.function, objectTable, func(response *element) (fscd.Result, error) {
			return readObjectResult(response, wsdl.XMLName(settings.ReturnTable), objectTable)
		}},
		wholeCallRollback: settings.WholeCallRollback,
		refusedWait:       cfg.WithDefaults().Auth.RefusedWait,
	}
	if settings.LookUp != nil {
		c.lookUp = &fscd.TableLookUp{
			Tables:   fscd.Tables{Caller: c, Function: settings.TableFunction()},
			Decimals: encoder.items.notation.decimals, LowerCase: fscd.LowerCase(settings.LookUp.LowerCase),
		}
	}
	if c.http, err = httpclient.New(fscd.System, cfg.Endpoint); err != nil {
		return nil, err
	}
	return c, nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.Close() }

// Encoder returns what renders the client's requests.
func (c *Client) Encoder() *Encoder { return c.encoder }

// RollsBackWholeCalls implements fscd.WholeCaller.
func (c *Client) RollsBackWholeCalls() bool { return c.wholeCallRollback }

// MaintainObjects implements fscd.Client.
func (c *Client) MaintainObjects(ctx context.Context, objects []fscd.Row) (fscd.Reply, error) {
	return c.write(ctx, c.objects, c.encoder.Objects, objects)
}

// CreateItems implements fscd.Client.
func (c *Client) CreateItems(ctx context.Context, items []fscd.Row) (fscd.Reply, error) {
	return c.write(ctx, c.items, c.encoder.Items, items)
}

// LookUp implements fscd.Client.
func (c *Client) LookUp(ctx context.Context, identities []fscd.Identity) ([]fscd.Row, error) {
	if c.lookUp == nil {
		return nil, fscd.ErrNoLookUp
	}
	return c.lookUp.LookUp(ctx, identities)
}

func (c *Client) write(ctx context.Context, op operation, encode func([]fscd.Row) ([]byte, error), rows []fscd.Row) (fscd.Reply, error) {
	request := op.request
	var err error
	if request.Body, err = encode(rows); err != nil {
		return fscd.Reply{}, err
	}
	result, _, err := c.exchange(ctx, op, request)
	if err != nil {
		return fscd.Reply{}, err
	}
	if result.Exception != "" && len(result.Messages) == 0 {
		return fscd.Reply{}, c.classifyFault(op, &fault{exception: result.Exception})
	}
	reply := result.Reply
	reply.RolledBack = c.wholeCallRollback && !reply.Committed
	for i := range reply.Messages {
		if reply.Messages[i].Row > len(rows) {
			reply.Messages[i].Row = 0
		}
	}
	return reply, nil
}

// exchange sends one request and reads its reply.
func (c *Client) exchange(ctx context.Context, op operation, request httpclient.Request) (fscd.Result, httpclient.Response, error) {
	response, callErr := c.http.Do(ctx, request)
	// A fault comes with 500, or with 400 in SOAP 1.2. Every other failure is classified already.
	if callErr != nil && response.Status != http.StatusInternalServerError && response.Status != http.StatusBadRequest {
		return fscd.Result{}, response, callErr
	}
	if callErr == nil && response.Status != http.StatusOK {
		return fscd.Result{}, response, c.http.Malformed(request,
			fmt.Errorf("HTTP %d instead of 200: a one-way service answers before anything is committed, so the service must be synchronous", response.Status))
	}

	result, err := op.readReply(response.Header.Get("Content-Type"), response.Body)
	if problem, isFault := errors.AsType[*fault](err); isFault {
		return fscd.Result{}, response, c.classifyFault(op, problem)
	}
	switch {
	case callErr != nil && (err != nil || result.Committed):
		return fscd.Result{}, response, callErr
	case err != nil:
		return fscd.Result{}, response, c.http.Malformed(request, err)
	}
	c.http.RedactAll(&result.Exception)
	for i := range result.Messages {
		message := &result.Messages[i]
		c.http.RedactAll(&message.Text, &message.Variables[0], &message.Variables[1], &message.Variables[2], &message.Variables[3])
	}
	return result, response, nil
}

// classifyFault leaves a fault ambiguous unless it cannot be about a row: SAP gives the same one for a bad item as for being down.
func (c *Client) classifyFault(op operation, problem *fault) error {
	text := c.http.Excerpt(problem.Error())
	cause := fmt.Errorf("%s: %s: %s", fscd.System, op.Name, text)
	classified := failure.Unsure(fscd.System, failure.Mark(cause, failure.Quote(text)))
	switch {
	case problem.refusesLogin():
		// It counts towards locking the user, as a 401 does.
		classified = failure.Down(fscd.System, failure.Mark(cause, failure.ErrLoginRefused))
		classified.RetryAfter = c.refusedWait
	case slices.Contains(problem.codes, "VersionMismatch") || slices.Contains(problem.codes, "MustUnderstand"):
		classified = failure.Down(fscd.System, failure.Mark(cause, failure.ErrMisconfigured))
	}
	classified.Code = "soap-fault"
	return classified
}
