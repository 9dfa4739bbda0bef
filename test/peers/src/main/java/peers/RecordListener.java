package peers;

import java.util.List;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;

/** Spring Kafka with one event a call and retry topics: the stack of the vendor's adapter. */
public class RecordListener {
    private final Systems systems;

    RecordListener(Systems systems) {
        this.systems = systems;
    }

    // Fewer attempts than the adapter's ten, since each delay costs a topic and a consumer.
    @RetryableTopic(attempts = "4", backOff = @BackOff(delay = 1000, multiplier = 2), concurrency = "1",
            autoStartDltHandler = "false", kafkaTemplate = "kafkaTemplate")
    @KafkaListener(topics = "${topic}", groupId = "${group}")
    public void onEvent(ConsumerRecord<String, byte[]> record) {
        var posting = List.of(systems.read(record.value()));
        check(systems.maintainObjects(posting));
        check(systems.createItems(posting));
    }

    private static void check(Systems.Reply reply) {
        if (!reply.committed() && !reply.messages().stream().allMatch(Systems.Message::duplicate)) {
            throw new IllegalStateException("FS-CD refused the event: " + reply.messages());
        }
    }
}
