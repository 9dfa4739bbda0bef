package stream

import (
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// restore reads the journal to its end and makes the machine. It returns the offset where requests go on.
func (p *partition) restore() (int64, error) {
	e := p.session.engine
	from := p.session.resume[p.topic.name][p.number]
	options := machineOptions{
		consumer: e.consumer, topic: p.topic.name, partition: p.number,
		retry: e.options.Retry, recordBytes: p.topic.recordBytes, observe: e.observe,
	}
	contents := newContents()
	tail := sarama.OffsetOldest
	var origin journal.Origin
	for reposting := true; reposting; {
		// The end, not the stable offset: the last owner's last transaction may still lack its marker.
		end, err := kafka.Offset(p.owned, p.client, p.journalTopic, p.number, sarama.OffsetNewest)
		if err != nil {
			return 0, err
		}
		if tail, err = kafka.Scan(p.owned, p.client, p.journalTopic, p.number, tail, end, contents.Add); err != nil {
			return 0, err
		}
		if origin, err = p.origin(contents.Checkpoint); err != nil {
			return 0, err
		}
		var requests []*journal.Request
		for _, pending := range contents.Requests() {
			requests = append(requests, pending.Request)
		}
		if err := p.verify(requests); err != nil {
			return 0, err
		}
		if reposting, err = p.repostNext(&options, contents, from); err != nil {
			return 0, err
		}
	}
	if stored := contents.Checkpoint; stored.Offset != kafka.NoOffset && stored.Log == (kafka.LogID{}) {
		// The last owner was a release without the ledger, so nobody knows which objects it wrote.
		if err := p.session.groupState.DoubtObjects(p.owned); err != nil {
			return 0, err
		}
	}
	subscription, _, err := p.session.groupState.Subscription(e.consumer.Name, p.topic.name)
	if p.replaced = subscription.Replaced; err == nil {
		p.rewound, err = p.session.groupState.Rewound(&subscription, p.number)
	}
	if err != nil {
		return 0, err
	}
	if parked := contents.Len(); parked > 0 {
		e.log.Info("read the retry topic", zap.String("topic", p.topic.name), zap.Int32("partition", p.number), zap.Int("entries", parked))
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.journalSeen = sighting{tail, time.Now()}
	p.machine = newMachine(options, contents, from, time.Now())
	p.machine.origin = origin
	return tail, nil
}
