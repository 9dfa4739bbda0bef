package peers;

import java.util.List;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.annotation.KafkaListener;

/** Spring Kafka with a batch listener. Spring offers no retry topics for one. */
public class BatchListener implements AutoCloseable {
    private final Batches batches;

    BatchListener(Job job, Systems systems) {
        batches = new Batches(job, systems);
    }

    @KafkaListener(topics = "${topic}", groupId = "${group}", batch = "true")
    public void onEvents(List<ConsumerRecord<String, byte[]>> records) {
        batches.deliver(records);
    }

    @Override
    public void close() {
        batches.close();
    }
}
