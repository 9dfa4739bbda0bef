package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/config"
)

// Topic is one of the product's own topics, as it must be.
type Topic struct {
	Name string
	// Partitions is the least number.
	Partitions int32
	// Required are settings without which records would be lost.
	Required map[string]string
	// Preferred are settings for a new topic, which a site may change.
	Preferred map[string]string
	// MessageBytes is the least max.message.bytes, or zero for any.
	MessageBytes int
}

// FixError is a fault that only an operator can mend.
type FixError struct {
	Problem string
	// Command mends it, if a command can.
	Command string
	// Missing says that a topic does not exist, which EnsureTopic mends where it may.
	Missing bool
}

func (e *FixError) Error() string {
	if e.Command == "" {
		return e.Problem
	}
	return e.Problem + "\n  " + e.Command
}

// Tool returns the start of a command line for one of Kafka's own tools.
func Tool(cfg config.Kafka, name string) string {
	return name + ".sh --bootstrap-server " + strings.Join(cfg.Brokers, ",")
}

// EnsureTopic creates a topic or adds the partitions that it lacks, and checks
// its settings. What it may not do or must not accept is a *FixError.
func EnsureTopic(ctx context.Context, client sarama.Client, cfg config.Kafka, topic Topic) error {
	admin, err := sarama.NewClusterAdminFromClient(client) // closing it would close the client
	if err != nil {
		return err
	}
	partitions, err := Partitions(client, topic.Name)
	switch {
	case errors.Is(err, sarama.ErrUnknownTopicOrPartition), errors.Is(err, sarama.ErrTopicAuthorizationFailed):
		err = admin.CreateTopic(topic.Name, topic.detail(client, cfg), false)
		if refused(err) && !errors.Is(err, sarama.ErrTopicAlreadyExists) {
			return topic.missing(client, cfg, fmt.Sprintf("and creating it was refused (%v)", err))
		}
	case err == nil && partitions < topic.Partitions:
		err = admin.CreatePartitions(topic.Name, topic.Partitions, nil, false)
		if refused(err) && !errors.Is(err, sarama.ErrInvalidPartitions) {
			return topic.tooFew(cfg, partitions)
		}
	case err == nil:
		return CheckTopic(client, cfg, topic)
	}
	// Another instance may have been quicker.
	if err != nil && !errors.Is(err, sarama.ErrTopicAlreadyExists) && !errors.Is(err, sarama.ErrInvalidPartitions) {
		return fmt.Errorf("topic %s: %w", topic.Name, err)
	}
	// The brokers learn of a change a moment after the controller.
	for deadline := time.Now().Add(leaderPatience); ; {
		if err = CheckTopic(client, cfg, topic); err == nil {
			return client.RefreshMetadata(topic.Name)
		}
		if time.Now().After(deadline) {
			return err
		}
		if err := Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// refused tells the brokers' no from a passing fault.
func refused(err error) bool {
	return Denied(err) || errors.Is(err, sarama.ErrPolicyViolation) || errors.Is(err, sarama.ErrInvalidConfig) ||
		errors.Is(err, sarama.ErrInvalidReplicationFactor) || errors.Is(err, sarama.ErrInvalidTopic)
}

// CheckTopic is EnsureTopic without the changes.
func CheckTopic(client sarama.Client, cfg config.Kafka, topic Topic) error {
	partitions, err := Partitions(client, topic.Name)
	switch {
	case errors.Is(err, sarama.ErrUnknownTopicOrPartition):
		return topic.missing(client, cfg, "yet")
	case err != nil:
		return err
	case partitions < topic.Partitions:
		return topic.tooFew(cfg, partitions)
	}
	actual, err := TopicSettings(client, topic.Name)
	if err != nil {
		return err
	}
	var found, mends []string
	wrong := func(name, wanted string) {
		found = append(found, name+"="+actual[name])
		mends = append(mends, name+"="+wanted)
	}
	for _, name := range slices.Sorted(maps.Keys(topic.Required)) {
		if value, known := actual[name]; known && value != topic.Required[name] {
			wrong(name, topic.Required[name])
		}
	}
	if MessageLimit(actual) < topic.MessageBytes {
		wrong("max.message.bytes", strconv.Itoa(topic.MessageBytes))
	}
	if len(found) == 0 {
		return nil
	}
	return &FixError{
		Problem: fmt.Sprintf("topic %s has %s, which can lose records. Mend it with:", topic.Name, strings.Join(found, " and ")),
		Command: fmt.Sprintf("%s --alter --entity-type topics --entity-name %s --add-config %s",
			Tool(cfg, "kafka-configs"), topic.Name, strings.Join(mends, ",")),
	}
}

// TopicSettings returns the settings in force for a topic.
func TopicSettings(client sarama.Client, topic string) (map[string]string, error) {
	admin, err := sarama.NewClusterAdminFromClient(client) // closing it would close the client
	if err != nil {
		return nil, err
	}
	results, err := admin.DescribeConfigs([]*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic}}, sarama.DescribeConfigsOptions{})
	switch {
	case err != nil:
	case len(results) != 1:
		err = sarama.ErrIncompleteResponse
	case !errors.Is(results[0].ErrorCode, sarama.ErrNoError):
		err = results[0].ErrorCode
	}
	if err != nil {
		return nil, fmt.Errorf("settings of topic %s (the right is DescribeConfigs): %w", topic, err)
	}
	settings := make(map[string]string, len(results[0].Configs))
	for _, entry := range results[0].Configs {
		settings[entry.Name] = entry.Value
	}
	return settings, nil
}

// MessageLimit returns max.message.bytes from a topic's settings.
func MessageLimit(settings map[string]string) int {
	const kafkaDefault = 1048588
	if limit, err := strconv.Atoi(settings["max.message.bytes"]); err == nil {
		return limit
	}
	return kafkaDefault
}

func (t Topic) detail(client sarama.Client, cfg config.Kafka) *sarama.TopicDetail {
	replicas := cfg.ReplicationFactor
	if replicas == 0 {
		replicas = min(max(len(client.Brokers()), 1), 3)
	}
	// With one in-sync replica, "acknowledged by all" would mean one disk.
	settings := map[string]string{"min.insync.replicas": strconv.Itoa(min(max(replicas-1, 1), 2))}
	if t.MessageBytes > 0 {
		settings["max.message.bytes"] = strconv.Itoa(t.MessageBytes)
	}
	maps.Copy(settings, t.Preferred)
	maps.Copy(settings, t.Required)
	detail := &sarama.TopicDetail{NumPartitions: t.Partitions, ReplicationFactor: int16(replicas), ConfigEntries: map[string]*string{}}
	for name, value := range settings {
		detail.ConfigEntries[name] = &value
	}
	return detail
}

func (t Topic) missing(client sarama.Client, cfg config.Kafka, why string) *FixError {
	detail := t.detail(client, cfg)
	command := fmt.Sprintf("%s --create --topic %s --partitions %d --replication-factor %d",
		Tool(cfg, "kafka-topics"), t.Name, t.Partitions, detail.ReplicationFactor)
	for _, name := range slices.Sorted(maps.Keys(detail.ConfigEntries)) {
		command += " --config " + name + "=" + *detail.ConfigEntries[name]
	}
	return &FixError{Problem: fmt.Sprintf("topic %s does not exist %s. Create it with:", t.Name, why), Command: command, Missing: true}
}

func (t Topic) tooFew(cfg config.Kafka, partitions int32) *FixError {
	return &FixError{
		Problem: fmt.Sprintf("topic %s has %d partitions and needs %d. Add them with:", t.Name, partitions, t.Partitions),
		Command: fmt.Sprintf("%s --alter --topic %s --partitions %d", Tool(cfg, "kafka-topics"), t.Name, t.Partitions),
	}
}
