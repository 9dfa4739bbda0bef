package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// fullIndex restarts the adapter on a ledger of as many events as its index holds.
func fullIndex(ctx context.Context, t *trial) error {
	if err := t.serve(slowSystems, t.maxCalls); err != nil {
		return err
	}
	events := sourcetest.BillingRun(t.seed, t.shrunk(30_000)+600)
	fresh := events[len(events)-600:]
	if _, err := t.restart(ctx, events[:10]); err != nil {
		return err
	}
	if err := t.stop(); err != nil {
		return err
	}
	if err := t.fillLedger(ctx); err != nil {
		return err
	}
	// Real entries come last, since a start reads the newest ones from the ledger itself.
	t.figures = nil
	if err := t.drain(ctx, events[10:len(events)-len(fresh)], len(events)-len(fresh)-10); err != nil {
		return err
	}
	if err := t.stop(); err != nil {
		return err
	}
	if _, err := t.restart(ctx, fresh); err != nil {
		return err
	}
	return t.finish(events, nil)
}

// fillLedger records events of one object and two items each. Their rows have only the fields that the index takes.
func (t *trial) fillLedger(ctx context.Context) error {
	l := ledger.New(config.Kafka{Brokers: []string{t.broker}, Group: t.group}, config.Ledger{})
	defer l.Close()
	const atOnce = 20_000
	for from := 0; from < t.events; from += atOnce {
		batch := l.NewBatch()
		for n := from; n < min(from+atOnce, t.events); n++ {
			policy := "F" + strconv.Itoa(n)
			entry := l.NewEntry(ledger.Event{Topic: t.topic, Key: []byte(policy), Digest: ledger.Digest(policy)}, ledger.Posted)
			entry.Objects, entry.Results = []fscd.Row{{{Field: "INSOBJECT", Value: policy}}}, make([]ledger.Result, itemsPerEvent)
			for item := range itemsPerEvent {
				entry.Items = append(entry.Items, fscd.Row{{Field: "VTREF", Value: policy}, {Field: "POSNR", Value: strconv.Itoa(item)}})
			}
			if err := batch.Add(entry); err != nil {
				return err
			}
		}
		if err := batch.Write(ctx); err != nil {
			return fmt.Errorf("fill the ledger: %w", err)
		}
		if err := errors.Join(l.Maintain(ctx), l.Archive(ctx)); err != nil {
			return fmt.Errorf("index the ledger: %w", err)
		}
	}
	return nil
}

// noteLedgerSize measures the broker's files, which are compressed.
func (t *trial) noteLedgerSize() error {
	segments, err := filepath.Glob(filepath.Join(t.rig.dir, "data", ledger.Topic(t.group)+"*", "*.log"))
	if err != nil {
		return err
	}
	var bytes int64
	for _, segment := range segments {
		info, err := os.Stat(segment)
		if err != nil {
			return err
		}
		bytes += info.Size()
	}
	t.figures.note(ledgerBytes, float64(bytes)/float64(t.events))
	return nil
}
