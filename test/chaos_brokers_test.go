package test

import (
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

var threeBrokers = flag.Bool("kafka.cluster", false, "run the tests that need three brokers, and the chaos test on them")

// faultEvents is how many events a fault publishes while it lasts. One of the cluster publishes as many before it begins.
const faultEvents = 60

// chaosBrokers is the Kafka of a chaos run: one server, or a cluster.
type chaosBrokers struct {
	broker  *kafkatest.Broker
	server  *kafkatest.Server
	cluster *kafkatest.Cluster
	// stalls has the longest stall for each kind of fault.
	stalls map[string]time.Duration
}

func startChaosBrokers(t *testing.T) chaosBrokers {
	if *threeBrokers {
		cluster := kafkatest.StartCluster(t)
		return chaosBrokers{broker: cluster.Broker, cluster: cluster, stalls: map[string]time.Duration{}}
	}
	server := kafkatest.NewServer(t)
	server.Start()
	return chaosBrokers{broker: server.Broker, server: server}
}

func (c *chaos) planBrokerFaults(add func(name string, count int, fault func())) {
	if c.cluster == nil {
		add("broker crashes", *chaosKills/25, func() {
			c.awaitRunning() // an adapter that finds no broker at its start exits
			c.server.Crash()
			c.server.Start()
		})
		return
	}
	// timed adds a fault that lasts until the events published during it are through.
	timed := func(name string, count int, begin func() (end func())) {
		c.reserved += max(count, 1) * 2 * faultEvents
		add(name, count, func() {
			c.awaitRunning()
			end := c.timeStall(name, begin)
			c.publishNext(faultEvents)
			c.awaitLag(0)
			end()
			c.cluster.AwaitInSync()
		})
	}
	for _, role := range []struct {
		name string
		node func() *kafkatest.Server
	}{
		{"leaders", func() *kafkatest.Server {
			return c.cluster.Leader(c.Topic(harness.IPM), c.random.Int32N(chaosPartitions))
		}},
		{"coordinators", func() *kafkatest.Server { return c.cluster.Coordinator(c.Consumer.Group()) }},
	} {
		timed("killed "+role.name, *chaosKills/25, func() func() {
			node := role.node()
			node.Crash()
			return node.Start
		})
		timed("frozen "+role.name, *chaosKills/25, func() func() {
			node := role.node()
			node.Freeze()
			return node.Thaw
		})
	}
	// This stall counts from when the brokers are back.
	timed("lost quorums", *chaosKills/50, func() func() {
		for _, i := range c.random.Perm(len(c.cluster.Nodes))[:2] {
			c.cluster.Nodes[i].Crash()
		}
		for _, adapter := range c.adapters {
			awaitProbe(c.Env, adapter, "/readyz", http.StatusServiceUnavailable)
		}
		c.cluster.Start()
		return func() {}
	})
}

func (c *chaos) sources() []string { return []string{c.Topic(harness.IPM), c.Topic(harness.ICS)} }

// timeStall notes how long it takes from the start of a fault until the events
// that were waiting then are posted and committed. The harness's own Kafka
// client takes no part, since it finds a new leader later than the adapter does.
func (c *chaos) timeStall(name string, begin func() (end func())) (end func()) {
	client, err := kafka.Connect(c.Config().Kafka, nil)
	require.NoError(c.t, err)
	defer client.Close()
	c.awaitLag(0)
	if c.parked() > 1000 {
		name += " in a repost" // which the waiting events may stand behind
	}
	c.FSCD.Fail(fscdtest.Status(http.StatusServiceUnavailable))
	c.publishNext(faultEvents)
	ends := map[string][]int64{}
	for _, topic := range c.sources() {
		ends[topic] = c.Broker.EndOffsets(topic)
	}

	_, grants := c.limit.counts()
	end = begin()
	began := time.Now()
	c.FSCD.Recover()
	for topic, ends := range ends {
		c.await("the commit of all of "+topic, func() bool {
			committed, err := kafka.Committed(client, c.Consumer.Group(), topic, chaosPartitions)
			if err != nil {
				_ = client.RefreshCoordinator(c.Consumer.Group()) // the next round tries again
			}
			return slices.EqualFunc(committed, ends, func(committed, end int64) bool { return max(committed, 0) >= end })
		})
	}
	if _, now := c.limit.counts(); now > grants {
		name += " at the limit" // where the events also wait for the operator
	}
	c.stalls[name] = max(c.stalls[name], time.Since(began).Round(100*time.Millisecond))
	return end
}

// planFailOver returns the last fault of a run on a cluster, or none.
func (c *chaos) planFailOver() []func() {
	if c.cluster == nil {
		return nil
	}
	afterwards := *chaosEvents / 20
	c.reserved += faultEvents + afterwards
	return []func(){func() {
		c.done["fail-overs"]++
		c.failOver()
		c.publishNext(afterwards)
	}}
}

// failOver loses the adapters at work and then the cluster, and takes the runbook's steps on a mirror.
// The mirror gets all that was written, and its source topics have the same offsets, by which the final check knows events.
func (c *chaos) failOver() {
	standby := c.cluster.NewStandby()
	standby.Start()
	mirror := kafkatest.StartMirror(c.t, c.cluster.Broker, standby.Broker, c.Consumer.Base+".*,"+c.Topic("")+"*", "")
	c.awaitRunning()
	c.publishNext(faultEvents)
	c.awaitCall()
	for _, adapter := range c.adapters {
		adapter.Signal(os.Kill)
		adapter.Wait()
	}
	for _, topic := range c.cluster.Topics() {
		awaitLastRecords(c.t, c.cluster.Broker, standby.Broker, topic)
	}
	for _, topic := range c.sources() {
		require.Equal(c.t, c.cluster.EndOffsets(topic), standby.EndOffsets(topic))
	}
	for _, node := range c.cluster.Nodes {
		node.Crash()
	}
	mirror.Crash()

	c.FailOver(standby.Broker)
	c.t.Log(c.MustCall("recover", "--reason", "chaos", "--yes"))
	c.openGroup()
	c.startGranting()
	for i := range c.adapters {
		c.adapters[i] = c.RunBinary()
	}
}

// awaitLastRecords waits until a mirror has each partition's last record. Compaction makes counts useless.
func awaitLastRecords(t *testing.T, primary, standby *kafkatest.Broker, topic string) {
	last := map[int32]kafka.Record{}
	for _, record := range primary.ReadAll(topic) {
		last[record.Partition] = record
	}
	kafkatest.Eventually(t, "the mirror of "+topic, func() bool {
		for _, copied := range standby.ReadAll(topic) {
			if want := last[copied.Partition]; copied.Time.Equal(want.Time) && bytes.Equal(copied.Key, want.Key) && bytes.Equal(copied.Value, want.Value) {
				delete(last, copied.Partition)
			}
		}
		return len(last) == 0
	})
}

func (b chaosBrokers) describeStalls() string {
	if b.cluster == nil {
		return "one broker"
	}
	var longest time.Duration
	for _, stall := range b.stalls {
		longest = max(longest, stall)
	}
	return fmt.Sprintf("three brokers, longest stall %s: %v", longest, b.stalls)
}
